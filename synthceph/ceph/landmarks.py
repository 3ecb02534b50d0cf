"""The landmarks' names and definitions."""

DEFINITIONS = {
    "N": "Nasion: the front of the suture between the frontal and nasal bones",
    "Or": "Orbitale: the lowest point of the orbital rim",
    "Po": "Porion: the top of the bony ear canal's opening",
    "ANS": "Anterior nasal spine: its tip",
    "A": "A point: the deepest point of the maxilla's front contour, below the nasal spine",
    "Mx1r": "Root apex of the upper central incisor",
    "Is": "Incisal edge of the upper central incisor",
    "Ii": "Incisal edge of the lower central incisor",
    "Id": "Infradentale: the front of the alveolar crest between the lower central incisors",
    "Md1r": "Root apex of the lower central incisor",
    "B": "B point: the deepest point of the mandible's front contour, above the chin",
    "Pog": "Pogonion: the most forward point of the bony chin",
    "Me": "Menton: the lowest point of the symphysis",
    "Go": "Gonion: the lowest and rearmost point of the mandibular angle",
    "Pop": "Posterior occlusal point: the mesiobuccal cusp of the upper first molar",
}
CORE = tuple(DEFINITIONS)
"""The paper's 15, in the order of every output."""

FURTHER = ("S", "PNS", "Ar", "Co", "Gn", "R", "UPM", "LPM", "LMT", "N'", "Pn", "Sn", "Ls", "Li", "Pog'")
"""The other points that the public radiographs label."""

LEARNED = CORE + FURTHER
"""The order of the networks' channels."""
