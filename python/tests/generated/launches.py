"""One launch of a generated kernel, which runs both by NumPy and on the device."""

import importlib.util
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import meaning
import ml_dtypes
import numpy as np

import tilewright
from tilewright.tools.tensor_descriptor import TensorDescriptor

TYPES = {"bfloat16": ml_dtypes.bfloat16, "float8e4nv": ml_dtypes.float8_e4m3fn, "float8e5": ml_dtypes.float8_e5m2}


def numpy_type(dtype):
    return np.dtype(TYPES.get(dtype, dtype))


@dataclass(frozen=True)
class Described:
    """An argument: a descriptor that the host makes."""

    array: str
    shape: list
    strides: list
    block: list


@dataclass(frozen=True)
class AddressOf:
    """An argument: a pointer to the array's address."""

    array: str


def load(source, folder):
    path = Path(folder) / "generated.py"
    path.write_text(f"import tilewright.language as tl\nfrom tilewright import jit\n{source}")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.kernel


@dataclass
class Launch:
    source: str
    grid: tuple
    arrays: dict  # By name: the type, and either the elements or how many random ones there are.
    arguments: dict  # Each is a number, the name of an array, `Described` or `AddressOf`.
    options: dict
    largest: int  # Of the random elements.
    compiled: object = field(default=None, repr=False)

    def __str__(self):
        return f"{self.source}# grid {self.grid}, {self.options}\n# {self.arguments}\n# {self.arrays}"

    def bind(self, pointers, describe, address):
        def bound(argument):
            if isinstance(argument, Described):
                return describe(pointers[argument.array], argument.shape, argument.strides, argument.block)
            if isinstance(argument, AddressOf):
                return address(pointers[argument.array])
            return pointers[argument] if isinstance(argument, str) else argument

        return {name: bound(argument) for name, argument in self.arguments.items()}

    def find_fault(self):
        """What is wrong with the result, or None. Raises `OutOfResources` for a kernel that does not fit."""
        rng, arrays, on_device = np.random.default_rng(0), {}, {}
        for name, (dtype, elements) in self.arrays.items():
            is_count = isinstance(elements, int)
            arrays[name] = rng.integers(-self.largest, self.largest + 1, elements) if is_count else np.int64(elements)
            on_device[name] = tilewright.to_device(arrays[name].astype(numpy_type(dtype)))
        pointers = {name: meaning.Pointer(array) for name, array in arrays.items()}
        meaning.evaluate(self.source, self.grid, self.bind(pointers, meaning.Descriptor, meaning.Address))
        try:
            arguments = self.bind(on_device, TensorDescriptor, lambda it: tilewright.to_device([it.data_ptr()]))
            with tempfile.TemporaryDirectory() as folder:
                self.compiled = load(self.source, folder)[self.grid](**arguments, **self.options)
            results = {name: meaning.finite(array.numpy()) for name, array in on_device.items()}
        except tilewright.OutOfResources:
            raise
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        for name, result in results.items():
            if wrong := np.flatnonzero(result != arrays[name]).tolist():
                at = wrong[0]
                return f"Mismatch: {name}[{at}] is {result[at]}, not {arrays[name][at]}; {len(wrong)} differ"
        return None
