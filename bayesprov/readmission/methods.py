"""The five ways of fitting repeated discharges, and the question that each answers."""

from typing import NamedTuple

from bayesprov.readmission.stays import QUESTIONS


class Approach(NamedTuple):
    """What a method is, and what it estimates."""

    label: str
    question: str
    remark: str
    equations: bool = False

    def sentence(self) -> str:
        return f"{self.label}: describes {self.question}. {self.remark}"


METHODS = {
    "first": Approach(
        "First discharges", QUESTIONS["first"], "Its risks are not those of later stays."
    ),
    "all": Approach(
        "All discharges",
        QUESTIONS["all"],
        "It takes a patient's stays for independent, so its intervals may be too narrow.",
    ),
    "gee": Approach("GEE", QUESTIONS["all"], "A patient counts once for each discharge.", True),
    "cwgee": Approach(
        "Cluster-weighted GEE", QUESTIONS["patient"], "Each patient counts once.", True
    ),
    "hierarchical": Approach(
        "Hierarchical",
        QUESTIONS["patient"],
        "Its coefficients hold the patient's own effect fixed, and it takes the number of stays to "
        "say nothing of that effect.",
    ),
}
