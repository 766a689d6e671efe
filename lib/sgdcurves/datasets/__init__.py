"""These functions load the images that the papers use, and read your own tables.

They look for image files in the folder that the environment variable `SGDCURVES_DATA` names, and
then in your cache. If a file is in neither, they download it into the cache, and say so. They never
write to the `SGDCURVES_DATA` folder, which holds the publishers' files under their own names:

- `mnist/` holds `train-images-idx3-ubyte.gz`, `train-labels-idx1-ubyte.gz`,
  `t10k-images-idx3-ubyte.gz` and `t10k-labels-idx1-ubyte.gz`.
- `cifar-10-batches-bin/` holds `data_batch_1.bin` to `data_batch_5.bin`, and `test_batch.bin`. The
  archive `cifar-10-binary.tar.gz` will do in place of this folder.

MNIST is also found where torchvision or Keras has put it, as :doc:`/chapters/reference/limits`
describes.
"""

from sgdcurves.datasets._images import Images, cifar10, mnist
from sgdcurves.datasets._tables import Table, read_table

__all__ = ["Images", "Table", "cifar10", "mnist", "read_table"]
