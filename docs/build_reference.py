"""Write docs/reference.md from the docstrings of the public interface."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import bayesprov as bp
from bayesprov.readmission.fit import ReadmissionFit
from bayesprov.results.composite.fit import CompositeFit
from bayesprov.results.provider.fit import ProviderFit

PAGE = Path(__file__).with_name("reference.md")
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)


def as_markdown(docstring):
    """Turn numpydoc's sections into lists, and its examples into code."""
    summary, *sections = SECTION.split(docstring.replace("``", "`"))
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            parts.append(f"```pycon\n{body.strip()}\n```")
            continue
        entries = (entry.partition("\n") for entry in re.split(r"\n(?=\S)", body.strip()))
        items = (
            f"\n{name}" if name.endswith(".") else f"- `{name}` {' '.join(text.split())}".rstrip()
            for name, _, text in entries
        )
        parts.append(f"{title}:\n\n" + "\n".join(items))
    return "\n\n".join(parts)


def call_of(member):
    if not callable(member) or (inspect.isclass(member) and issubclass(member, Exception)):
        return ""
    signature = inspect.signature(member)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in signature.parameters.items()
        if name != "self"
    ]
    return str(signature.replace(parameters=parameters, return_annotation=signature.empty))


def entry(name, member):
    return f"### {name}\n\n`{name}{call_of(member)}`\n\n{as_markdown(inspect.getdoc(member))}"


def methods(owner, prefix, described):
    """Yield a class's documented members. One that an earlier class shares is a link."""
    for name, member in inspect.getmembers(owner):
        own = callable(member) or isinstance(member, property | cached_property)
        if name.startswith("_") or not own or not inspect.getdoc(member):
            continue
        first = described.setdefault(member, f"{prefix}.{name}")
        if first == f"{prefix}.{name}":
            yield entry(first, member)
        else:
            yield f"`{prefix}.{name}` is as [`{first}`](#{first.lower().replace('.', '')})."


def reference():
    parts = ["# API reference", "`make reference` builds this page from the docstrings."]
    public = {name: getattr(bp, name) for name in sorted(bp.__all__, key=str.lower)}
    modules = {name: member for name, member in public.items() if inspect.ismodule(member)}
    described = {}
    parts.append("## bayesprov")
    for name, member in public.items():
        if name not in modules:
            parts.append(entry(name, member))
        if inspect.isclass(member) and not issubclass(member, Exception):
            parts += methods(member, name, described)
    for fit in (ProviderFit, CompositeFit, ReadmissionFit):
        parts += [f"## {fit.__name__}", as_markdown(inspect.getdoc(fit))]
        parts += methods(fit, fit.__name__, described)
    for prefix, module in modules.items():
        parts.append(f"## bayesprov.{prefix}")
        for name, member in inspect.getmembers(module, inspect.isfunction):
            if not name.startswith("_") and member.__module__.startswith(module.__name__):
                parts.append(entry(f"{prefix}.{name}", member))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
