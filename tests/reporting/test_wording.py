import pytest

from bayesprov.families.binomial import Binomial
from bayesprov.families.normal import Normal
from bayesprov.families.poisson import Poisson
from bayesprov.formats import format_in, probability
from bayesprov.reporting import wording
from bayesprov.reporting.wording import number_of


def test_a_noun_is_counted_as_it_was_given():
    assert (number_of(1, "NHS trust"), number_of(2000, "facility")) == (
        "1 NHS trust",
        "2,000 facilities",
    )


def test_a_probability_never_reads_as_certain():
    chances = [0, 0.005, 0.0099, 0.01, 0.5, 0.99, 0.9949, 1]
    assert " ".join(map(probability, chances)) == "<1% <1% <1% 1% 50% 99% >99% >99%"


def test_rounded_numbers_terms_and_plurals():
    numbers = ["25.0%", "1.10", "100", "0.070", "1.05", "20.5%", "0.80 per 1,000"]
    rough = " ".join(wording.roughly(number)[1:] for number in numbers)
    assert rough == "25% 1.1 100 0.07 1.05 20.5% 0.8 per 1,000"
    assert wording.term_name("age[T.[10-20)]:sex[T.m]") == "age = [10-20):sex = m"
    assert " ".join(map(wording.plural, ["facility", "day", "boss"])) == "facilities days bosses"


@pytest.mark.parametrize(
    ("family", "values", "first"),
    [
        (Binomial(), [0.005, 0.004], "0.50%"),
        (Poisson(per="expected events"), [0.7261, 1.3], "0.73"),
        (Poisson(per="exposure"), [0.00082, 0.0007], "0.820 per 1,000"),
        (Poisson(per="exposure"), [0.42, 0.5], "0.420"),
        (Poisson(), [9.854, 11], "9.9"),
        (Normal(), [10_000.123, 10_000.4], "10,000.12"),
        (Normal(), [-0.5, 0], "\N{MINUS SIGN}0.500"),
    ],
)
def test_each_family_prints_in_its_own_units(family, values, first):
    assert format_in(family, values)(values[0]) == first
