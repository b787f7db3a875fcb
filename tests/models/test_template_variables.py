import pytest

from cot_audit_judge.engines.base import Request, Sampling
from cot_audit_judge.engines.tokens import Tokenizer
from tests.helpers.real_vllm import MODEL

pytestmark = pytest.mark.model
TEMPLATE = "{{ messages[0]['content'] }}{% if enable_thinking %}<think>\n{% endif %}"


def test_a_template_variable_reaches_the_prompt_in_this_process():
    tokenizer = Tokenizer(MODEL, {})
    tokenizer.inner.chat_template = TEMPLATE
    for thinks, opening in [(True, "<think>\n"), (False, "")]:
        fields = {"chat_template_kwargs": {"enable_thinking": thinks}}
        request = Request("Sound?", Sampling(1, 1, 9, fields=fields))
        assert tokenizer.decode(tokenizer.encode(request)) == f"Sound?{opening}"
        assert tokenizer.reply_text(request, []) == opening
