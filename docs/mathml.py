"""Typeset the manual's LaTeX as MathML while it is built, so that a page needs no script."""

import html
import re

from markdown import Extension, Markdown
from markdown.postprocessors import Postprocessor
from math_core import LatexToMathML

# How pymdownx.arithmatex marks a formula: a span within a line, and a div on its own.
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def typeset(formula: re.Match[str]) -> str:
    tag, latex = formula[1], html.unescape(formula[2])
    mathml = LatexToMathML().convert_with_local_state(latex, displaystyle=tag == "div")
    return f'<{tag} class="arithmatex">{mathml}</{tag}>'


class Typesetter(Postprocessor):
    def run(self, text: str) -> str:
        return FORMULA.sub(typeset, text)


class MathML(Extension):
    def extendMarkdown(self, md: Markdown) -> None:
        md.postprocessors.register(Typesetter(md), "mathml", 0)
