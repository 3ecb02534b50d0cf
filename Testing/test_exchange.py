import numpy as np

from synthceph.imaging.geometry import Grid
from synthceph.scene.exchange import Voxels


def written(array, folder):
    voxels = Voxels.like(array, Grid(array.shape[::-1], np.eye(4)), {}, folder)
    list(voxels.write(array))
    return voxels


def test_a_large_volume_arrives_whole_and_its_file_shrinks_piece_by_piece(tmp_path):
    array = np.random.default_rng(0).integers(-1000, 3000, (211, 301, 303), np.int16)
    voxels, copy = written(array, tmp_path), np.zeros_like(array)
    sizes = [voxels.file.stat().st_size for _ in voxels.read_into(copy)]
    assert np.array_equal(copy, array) and array.nbytes > sizes[0] > sizes[1] > sizes[2] == 0


def test_the_worker_deletes_a_volume_that_it_has_read(tmp_path):
    voxels = written(np.arange(24.0).reshape(2, 3, 4), tmp_path)
    assert voxels.image()[3, 2, 1] == 23 and not voxels.file.exists()
