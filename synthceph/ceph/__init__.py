"""From a CBCT or a radiograph to cephalometric landmarks."""
