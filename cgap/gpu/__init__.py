"""The heavy steps on a GPU. The PyTorch code runs on any device, and is tested on the CPU."""
