"""The landmarks' names and definitions."""

_CORE = {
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
_FURTHER = {
    "S": "Sella: the centre of the pituitary fossa",
    "PNS": "Posterior nasal spine: the back end of the hard palate",
    "Ar": "Articulare: where the back of the ramus crosses the base of the skull",
    "Co": "Condylion: the top and back of the condyle",
    "Gn": "Gnathion: on the chin's contour, half way from pogonion to menton",
    "R": "Ramus point: on the back edge of the ramus, above the angle",
    "UPM": "Cusp of the upper second premolar",
    "LPM": "Cusp of the lower second premolar",
    "LMT": "Cusp of the lower first molar",
    "N'": "Soft-tissue nasion: the deepest point between the forehead and the nose",
    "Pn": "Pronasale: the tip of the nose",
    "Sn": "Subnasale: where the nose meets the upper lip",
    "Ls": "Labrale superius: the most forward point of the upper lip",
    "Li": "Labrale inferius: the most forward point of the lower lip",
    "Pog'": "Soft-tissue pogonion: the most forward point of the chin",
}
DEFINITIONS = _CORE | _FURTHER

CORE = tuple(_CORE)
"""The paper's 15, in the order of every output."""

FURTHER = tuple(_FURTHER)
"""The other points that the public radiographs label."""

LEARNED = CORE + FURTHER
"""The order of the networks' channels."""

PAIRED = ("Or", "Po", "Go", "Pop")
"""Points with a left and a right, whose midpoint lies on the film."""

MANDIBULAR = frozenset(("Ii", "Id", "Md1r", "B", "Pog", "Me", "Go", "Gn", "R", "LPM", "LMT", "Li", "Pog'"))
"""Points that move when the mouth opens."""

SKIN = ("N'", "Pn", "Sn", "Ls", "Li", "Pog'")
"""Points on the soft-tissue profile."""

TEETH = {
    "upper central incisor": ("Is", "Mx1r"),
    "lower central incisor": ("Ii", "Md1r", "Id"),
    "upper first molar": ("Pop",),
    "upper premolar": ("UPM",),
    "lower premolar": ("LPM",),
    "lower first molar": ("LMT",),
}
"""The points that each tooth carries, its crown's first."""


def sides_of(name: str) -> tuple[str, ...]:
    """A landmark's names in 3D."""
    return (f"{name} L", f"{name} R") if name in PAIRED else (name,)


SPATIAL = tuple(side for name in CORE for side in sides_of(name))
