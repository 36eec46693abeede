"""Read a tensor from NumPy, MATLAB, FROSTT, Tensor Toolbox, CSV and TSV files."""

from sosdecomp.tensors.files.loading import TensorFile, load_tensor, read_tensor_file

__all__ = ["TensorFile", "load_tensor", "read_tensor_file"]
