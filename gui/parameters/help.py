"""Help on an operator and on one of its parameters, as HTML."""

import re
from html import escape

from oddflow.engine.operator import Operator
from oddflow.engine.parameters import Parameter
from oddflow.gui.kit import theme
from oddflow.gui.parameters.typed_text import text_of


def operator_help(operator: type[Operator]) -> str:
    ports = operator.declared_ports()
    parts = [_heading(operator.title), prose(operator.help())]
    for title, side in (("Inputs", ports.inputs), ("Outputs", ports.outputs)):
        lines = [
            f"<b>{escape(port.name)}</b>{' (optional)' * port.optional}: "
            + _inline(port.help or port.type.noun)
            for port in side.values()
        ]
        parts += [f"<p>{_muted(title)}<br>{'<br>'.join(lines)}</p>"] if lines else []
    return "".join(parts)


def parameter_help(parameter: Parameter) -> str:
    facts = f"Takes {parameter.accepted}."
    if parameter.default not in (None, "", (), {}):
        facts += f" The default is {text_of(parameter.default)}."
    facts += f" In the file: `{parameter.name}`."
    return _heading(parameter.label) + prose(parameter.help) + f"<p>{_muted(facts)}</p>"


def prose(text: str) -> str:
    return "".join(f"<p>{_inline(part)}</p>" for part in text.split("\n\n") if part)


def _heading(text: str) -> str:
    return f"<p><b>{escape(text)}</b></p>"


def _muted(text: str) -> str:
    return f'<span style="color: {theme.current().muted.name()}">{_inline(text)}</span>'


def _inline(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
