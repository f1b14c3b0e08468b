"""NumPy arrays as batches, and the npy and npz files that hold them."""
