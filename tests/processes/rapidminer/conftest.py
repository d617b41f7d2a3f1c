from types import SimpleNamespace
from xml.sax.saxutils import quoteattr

import pytest

import oddflow
from oddflow.engine.process.document import loads
from oddflow.processes.rapidminer import convert


def _pairs(pairs):
    return "".join(
        f"<parameter key={quoteattr(key)} value={quoteattr(str(value))}/>" for key, value in pairs
    )


class Rmp:
    """Writes small RapidMiner processes, and imports them."""

    def __init__(self, folder):
        self.folder = folder

    @staticmethod
    def op(kind, settings=None, *, name=None, inside="", on=True, at=(0, 0), version="", **more):
        """A list of pairs among the settings becomes a `<list>`."""
        settings = {**(settings or {}), **more}
        lists = {key: value for key, value in settings.items() if isinstance(value, list)}
        name = name or kind.rpartition(":")[2]
        xml = (
            f"<operator class={quoteattr(kind)} name={quoteattr(name)} "
            f'activated="{str(on).lower()}" x="{at[0]}" y="{at[1]}" compatibility="{version}">'
            + _pairs(item for item in settings.items() if item[0] not in lists)
            + "".join(f"<list key={quoteattr(k)}>{_pairs(v)}</list>" for k, v in lists.items())
            + f"{inside}</operator>"
        )
        return SimpleNamespace(name=name, xml=xml)

    @staticmethod
    def canvas(operators, wires, notes=""):
        """A wire reads "from/port > to/port", with no operator's name for the wall."""

        def end(side, text):
            name, _, port = text.strip().rpartition("/")
            return f"{side}_port={quoteattr(port)} " + (name and f"{side}_op={quoteattr(name)}")

        ends = (wire.split(">") for wire in wires)
        connections = "".join(f"<connect {end('from', a)} {end('to', b)}/>" for a, b in ends)
        return f"<process>{''.join(o.xml for o in operators)}{connections}{notes}</process>"

    def load(self, operators, wires, notes="", macros=None):
        defined = "".join(
            f"<macro><key>{key}</key><value>{value}</value></macro>"
            for key, value in (macros or {}).items()
        )
        file = self.folder / "old.rmp"
        file.write_text(
            f'<process version="9.10.001"><context><macros>{defined}</macros></context>'
            '<operator class="process" name="Process">'
            f"{self.canvas(operators, wires, notes)}</operator></process>",
            encoding="utf-8",
        )
        conversion = convert(file)
        new = self.folder / "new.yaml"
        new.write_text(conversion.text, encoding="utf-8")
        process = loads(conversion.text)

        def bound(data):
            data.write_csv(self.folder / "data.csv")
            return {name: "data.csv" for name, value in process.vars.items() if value is None}

        return SimpleNamespace(
            process=process,
            steps=process.steps,
            summary="\n".join(conversion.summary),
            errors=lambda data: [
                p for p in oddflow.check(new, bound(data)) if p.severity == "error"
            ],
            run=lambda data, **variables: oddflow.run(new, bound(data) | variables),
        )

    def chain(self, *operators, macros=None):
        """One after another, from `input 1` to `result 1`."""
        starts = ["input 1", *(f"{o.name}/example set output" for o in operators)]
        ends = [*(f"{o.name}/example set input" for o in operators), "result 1"]
        wires = [f"{start} > {end}" for start, end in zip(starts, ends, strict=True)]
        return self.load(operators, wires, macros=macros)

    def result(self, data, *operators, macros=None):
        return self.chain(*operators, macros=macros).run(data)["result_1"].to_polars()


@pytest.fixture
def rmp(workdir):
    return Rmp(workdir)
