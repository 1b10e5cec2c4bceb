"""Builds small PIR programs, as Paddle 3 writes them.

program = Pir()
x = program.data("x", [-1])
program.fetch(program.op("scale", x, program.full(2.0), bias=1.0))
program.run(x=array)
"""

import contextlib
import itertools
import json
import math

import oar

TYPE_NAMES = {"f32": "float32", "i32": "int32", "i64": "int64", "bool": "bool"}


def tensor(dims=(-1,), dtype="f32"):
    return {"#": "0.t_dtensor", "D": [{"#": f"0.t_{dtype}"}, list(dims), "NCHW", [], 0]}


def vector(*types):
    return {"#": "0.t_vec", "D": list(types)}


ARRAY = {"#": "1.t_dense_tensor_array", "D": [{"#": "0.t_f32"}, [], "NCHW"]}
COUNTER, CONDITION = tensor([], "i64"), tensor([], "bool")


def _tagged(value):
    if isinstance(value, dict):
        return value
    if isinstance(value, list):
        return {"#": "0.a_array", "D": [_tagged(item) for item in value]}
    if isinstance(value, float) and math.isinf(value):
        return {"#": "0.a_f64", "VD": "INF" if value > 0 else "-INF"}
    tag = {bool: "bool", int: "i64", float: "f64", str: "str"}[type(value)]
    return {"#": f"0.a_{tag}", "D": value}


def dtype_attr(dtype):
    return {"#": "1.a_dtype", "D": TYPE_NAMES[dtype]}


class Pir:
    """A program in the making. Values are their ids."""

    def __init__(self):
        self.ops = []
        self._ids, self._arg_ids = itertools.count(1), itertools.count(-1, -1)
        self._columns = itertools.count()

    def op(self, kind, /, *operands, gives=None, regions=(), **attrs):
        """Adds an operator. `gives` is its result's type, or a list of them to get a list."""
        types = gives if isinstance(gives, list) else [gives or tensor()]
        ids = [next(self._ids) for _ in types]
        op = {
            "#": kind if "." in kind else f"1.{kind}",
            "A": [{"AT": _tagged(value), "N": key} for key, value in attrs.items()],
            "I": [{"%": operand} for operand in operands],
            "O": [{"%": id_, "TT": type_} for id_, type_ in zip(ids, types, strict=True)],
        }
        self.ops.append(op | {"regions": list(regions)} if regions else op)
        return ids if isinstance(gives, list) else ids[0]

    def data(self, name, dims=(-1,), dtype="f32"):
        return self.op("data", name=name, gives=tensor(dims, dtype))

    def full(self, value, dtype="f32", dims=(1,)):
        shape, gives = {"#": "1.a_intarray", "D": list(dims)}, tensor(dims, dtype)
        return self.op(
            "full", value=float(value), shape=shape, dtype=dtype_attr(dtype), gives=gives
        )

    def ints(self, *values):
        gives = tensor([len(values)], "i64")
        return self.op("full_int_array", value=list(values), dtype=dtype_attr("i64"), gives=gives)

    @contextlib.contextmanager
    def region(self, *arg_types):
        """Collects the operators added meanwhile. Gives the region, then its arguments."""
        args = [{"#": next(self._arg_ids), "TT": type_} for type_ in arg_types]
        outer, self.ops = self.ops, []
        yield {"blocks": [{"args": args, "ops": self.ops}]}, *(arg["#"] for arg in args)
        self.ops = outer

    def give(self, *values):
        self.op("2.yield", *values, gives=[])

    def fetch(self, *values):
        for value in values:
            column = next(self._columns)
            self.op("fetch", value, name=f"fetch_name_{column}", col=column)
        return self

    def document(self):
        return {
            "base_code": {"magic": "pir", "trainable": True, "version": 4},
            "program": {"regions": [{"blocks": [{"args": [], "ops": self.ops}]}]},
        }

    def text(self):
        return json.dumps(self.document())

    def load(self, **options):
        return oar.Model.from_bytes(self.text().encode(), **options)

    def run(self, **feed):
        return list(self.load().run(feed).values())
