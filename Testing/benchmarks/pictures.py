"""Takes the manual's pictures in the test host, of the public-domain head `pcir` and its simulated ZTE."""

import os
import tempfile
from pathlib import Path

import SimpleITK as sitk
from PIL import Image

from support import DATA, ROOT
from synthceph.synthesis.simulated_scan import simulated_scan
from synthceph.synthesis.teaching_heads import clean_head

HEIGHT = 960


def view(host, name, side):
    return Image.fromarray(host.views.picture(name)).resize((side, side), Image.LANCZOS)


def screen(host, panel, names, path):
    panel.frame.resize(520, HEIGHT)
    host.qt.processEvents()
    panel.frame.grab().save(str(grabbed := host.home / "panel.png"))
    picture, side = Image.new("RGB", (520 + HEIGHT, HEIGHT)), HEIGHT if len(names) == 1 else HEIGHT // 2
    picture.paste(Image.open(grabbed))
    for index, name in enumerate(names):
        picture.paste(view(host, name, side), (520 + index % 2 * side, index // 2 * side))
    picture.save(path, quality=85)


def main(home):
    os.environ["VTK_DEFAULT_OPENGL_WINDOW"] = "vtkOSOpenGLRenderWindow"
    from host import MODULES, Host

    host = Host(home, [ROOT / name for name in MODULES], view_size=HEIGHT)
    sitk.WriteImage(simulated_scan(clean_head(DATA.read_head("pcir"), 0.7)), home / "Simulated ZTE.nrrd")
    host.views.picture("3D")  # Makes the camera, for the module to aim.
    panel = host.open("SynthCBCT")
    host.load_volume(home / "Simulated ZTE.nrrd")
    panel.click("applyButton")
    screen(host, panel, ("Red", "3D", "Green", "Yellow"), ROOT / "docs" / "synthcbct.jpg")
    tiles = [view(host, "Yellow", 480), view(host, "3D", 480)]
    panel.fadeSlider.value = 100
    tiles.insert(0, view(host, "Yellow", 480))

    panel = host.open("CephLandmarks")
    panel.inputSelector.setCurrentNodeID(host.load_volume(DATA.head("pcir")).GetID())
    panel.click("applyButton")
    tiles.append(view(host, "Red", 480))
    panel.click("nextButton")
    screen(host, panel, ("Red",), ROOT / "docs" / "cephlandmarks.jpg")
    overview = Image.new("RGB", (480 * len(tiles), 480))
    for index, tile in enumerate(tiles):
        overview.paste(tile, (480 * index, 0))
    overview.save(ROOT / "Resources" / "overview.jpg", quality=88)
    host.quit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
