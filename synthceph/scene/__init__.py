"""The bridge to 3D Slicer. RAS and parent transforms exist only here."""
