"""An int that remembers how it was computed from sizes, strides and offsets."""

from __future__ import annotations

from typing import Any, Callable

from .case_text import Text, constant


class TracedInt(int):
    expression: Text
    on_loss: Callable[[str], None]

    @staticmethod
    def of(value: int, expression: Text, on_loss: Callable[[str], None]) -> TracedInt:
        traced = TracedInt(value)
        traced.expression = expression
        traced.on_loss = on_loss
        return traced

    def __neg__(self) -> Any:
        return 0 - self

    def __hash__(self) -> int:
        return int.__hash__(self)


def text_of(value: int) -> Text:
    return value.expression if isinstance(value, TracedInt) else constant(value)


def _arithmetic(method: str, template: str) -> Callable[[TracedInt, Any], Any]:
    def apply(self: TracedInt, other: Any) -> Any:
        result = getattr(int, method)(self, other)
        if result is NotImplemented:
            if isinstance(other, float):
                self.on_loss("floating-point arithmetic on a size")
            return result
        return TracedInt.of(result, Text.filled(template, self.expression, text_of(other)), self.on_loss)

    return apply


def _lossy(method: str, what: str) -> Callable[..., Any]:
    def apply(self: TracedInt, *others: Any) -> Any:
        self.on_loss(what)
        return getattr(int, method)(self, *others)

    return apply


for _name, _symbol in {"add": "+", "sub": "-", "mul": "*", "floordiv": "//", "mod": "%"}.items():
    setattr(TracedInt, f"__{_name}__", _arithmetic(f"__{_name}__", f"({{0}} {_symbol} {{1}})"))
    setattr(TracedInt, f"__r{_name}__", _arithmetic(f"__r{_name}__", f"({{1}} {_symbol} {{0}})"))
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "bool"):
    setattr(TracedInt, f"__{_name}__", _lossy(f"__{_name}__", "a comparison of a size"))
for _name in ("truediv", "rtruediv", "pow", "rpow", "float", "int"):
    setattr(TracedInt, f"__{_name}__", _lossy(f"__{_name}__", "a size that goes through /, **, int or float"))
