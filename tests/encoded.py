from bayesprov.data.encoding import encode_as
from bayesprov.data.roles import Roles


def encode_counts(data, **arguments):
    """Encode a composite's table, without the notes and the priors that its model adds."""
    return encode_as(data, Roles.of_composite(**arguments))
