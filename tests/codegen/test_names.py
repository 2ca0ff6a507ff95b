import re
from importlib.resources import files

import pytest

from radarc.codegen.frontend import front_end_context
from radarc.codegen.names import bundle_name, distinct_identifiers
from radarc.errors import InputError
from radarc.models import FAMILIES, find_family


def text_of(*folders):
    own = (files("radarc.firmware_templates") / folder for folder in folders)
    return "\n".join(f.read_text() for folder in own for f in folder.iterdir() if f.is_file())


def test_no_bundle_name_turns_a_public_symbol_into_a_private_one():
    """A table called range_window would clash with the type of a bundle called range."""
    endings = set(re.findall(r"{{ (?:name|NAME) }}_(\w*[a-zA-Z])\b", text_of("bundle"))) - {"H"}
    code = re.sub(
        r'/\*.*?\*/|{{.*?}}|{%.*?%}|#include "\S+|(\.|->)\w+',
        " ",
        text_of("bundle", "kernels", "isa"),
        flags=re.DOTALL,
    )
    for family in map(find_family, FAMILIES):
        context = front_end_context(
            family.front_end(family.design("compact", family.radar, family.window_s))
        )
        code += " ".join(["", *context["tables"], *context["constants"]])
    found = set(re.findall(rf"\b[a-zA-Z]\w*_(?:{'|'.join(endings)})\b", code))
    assert {name for name in found if "xensiv" not in name.lower()} == {"min_score"}  # a field


def test_identifiers_never_collide():
    texts = ["a b", "a_b", "A-B", "a_b_2", "日", "本", "", "int", "tensor_int", "x" * 99, "x" * 98]
    words = distinct_identifiers(texts, "tensor")
    assert len(set(words)) == len(texts) and all(word.isidentifier() for word in words)


@pytest.mark.parametrize("name", ["a b", "a;b", "${x}", "1st", "stdio", "install", "json"])
def test_a_name_that_is_no_plain_word_is_refused(name):
    with pytest.raises(InputError, match="Try"):
        bundle_name(name, "")
