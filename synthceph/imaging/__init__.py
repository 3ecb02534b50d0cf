"""Images and their geometry. Positions are LPS millimetres; arrays are indexed z, y, x."""
