"""JAX's types and elementwise primitives in C, as both CUDA and a host's compiler read it."""

from collections.abc import Callable
from typing import Any

import numpy as np


class Inexpressible(Exception):
    """A function does something that the generated kernels cannot."""


_TYPES = {
    "bool": "bool",
    "int32": "int",
    "int64": "long long",
    "float32": "float",
    "float64": "double",
}
_MATH = {
    **{name: name for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2")},
    **{name: name for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc")},
    **{name: name for name in ("exp", "exp2", "expm1", "log", "log1p", "sqrt", "cbrt", "pow")},
    "floor": "floor",
    "ceil": "ceil",
    "abs": "fabs",
    "rem": "fmod",
}
_ARITHMETIC = {"add": "+", "add_any": "+", "sub": "-", "mul": "*"}
_OF_ANY_TYPE = {
    "eq": "{0} == {1}",
    "ne": "{0} != {1}",
    "lt": "{0} < {1}",
    "le": "{0} <= {1}",
    "gt": "{0} > {1}",
    "ge": "{0} >= {1}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    # Unlike C's fmax and fmin, JAX's pass a NaN on.
    "max": "{0} > {1} || {0} != {0} ? {0} : {1}",
    "min": "{0} < {1} || {0} != {0} ? {0} : {1}",
    "sign": "{0} > 0 ? 1 : {0} < 0 ? -1 : {0}",
    "is_finite": "{0} - {0} == 0",
    **dict.fromkeys(("stop_gradient", "name"), "{0}"),
}
# `f` stands for the suffix of C's functions in single precision.
_OF_FLOATS = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in (_ARITHMETIC | {"div": "/"}).items()},
    "neg": "-{0}",
    "square": "{0} * {0}",
    "one_minus_square": "(1 + {0}) * (1 - {0})",
    "rsqrt": "1 / sqrt{f}({0})",
    "logistic": "1 / (1 + exp{f}(-{0}))",
}


def c_type(dtype: Any) -> str:
    if str(dtype) not in _TYPES:
        raise Inexpressible(f"numbers of the type {dtype}")
    return _TYPES[str(dtype)]


def literal(number: np.generic) -> str:
    if number.dtype.kind != "f":
        return f"(({c_type(number.dtype)}){int(number)}LL)"
    suffix = "f" if c_type(number.dtype) == "float" else ""
    value = float(number)
    if np.isfinite(value):
        return f"({value!r}{suffix})"
    sign = 0.0 if np.isnan(value) else float(np.sign(value))
    return f"({sign}{suffix} / 0.0{suffix})"


def expression(name: str, dtype: Any, params: dict[str, Any]) -> Callable[..., str]:
    """What makes the C expression of a primitive from its operands', the first of type `dtype`."""
    kind = c_type(dtype)
    is_float = dtype.kind == "f"
    suffix = "f" if kind == "float" else ""
    if params.get("out_dtype") not in (None, dtype):
        raise Inexpressible(f"{name} into another type")
    if name in _OF_ANY_TYPE:
        return _OF_ANY_TYPE[name].format
    if name == "select_n":
        return _selection
    if name == "not":
        return ("!{0}" if kind == "bool" else "~{0}").format
    # C leaves a float outside the range of an integer undefined, where JAX saturates.
    if name == "convert_element_type" and not (is_float and params["new_dtype"].kind == "i"):
        return f"({c_type(params['new_dtype'])}){{0}}".format
    if name in _ARITHMETIC and dtype.kind == "i":
        # Only unsigned integers wrap around in C.
        return f"({kind})((unsigned {kind}){{0}} {_ARITHMETIC[name]} {{1}})".format
    if is_float and name in _OF_FLOATS:
        return lambda *operands: _OF_FLOATS[name].format(*operands, f=suffix)
    if is_float and name in _MATH:
        return lambda *operands: f"{_MATH[name]}{suffix}({', '.join(operands)})"
    if is_float and name == "integer_pow":
        return lambda base: _power(base, params["y"], suffix)
    raise Inexpressible(f"{name} on {dtype}")


def _selection(index: str, *cases: str) -> str:
    tests = [f"{index} == {number} ? {case} : " for number, case in enumerate(cases[:-1])]
    return "".join(tests) + cases[-1]


def _power(base: str, exponent: int, suffix: str) -> str:
    if abs(exponent) > 8:
        return f"pow{suffix}({base}, {exponent}.0{suffix})"
    product = " * ".join([base] * abs(exponent)) or "1"
    return product if exponent >= 0 else f"1 / ({product})"
