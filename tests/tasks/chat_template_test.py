import pytest

from tests.tasks.fixtures import BYTE_LEVEL, TEXT, changed_tokenizer, preheat, read_json

ANSWERS = read_json(TEXT / "templates/answers.json")
END, USER = 1, 3


def with_template(folder, template):
    return preheat.Tokenizer(changed_tokenizer(folder, files={"chat_template.jinja": template}))


def question(text):
    return [{"role": "user", "content": text}]


@pytest.mark.parametrize("name", ANSWERS["rendered"])
def test_rendered_chats_are_those_of_transformers(tmp_path, name):
    tokenizer = with_template(tmp_path, (TEXT / f"templates/{name}.jinja").read_text(encoding="utf-8"))
    for (messages, variables), expected in zip(ANSWERS["chats"], ANSWERS["rendered"][name], strict=True):
        if expected is not None:
            assert tokenizer.render_chat(messages, **variables) == expected
        else:
            with pytest.raises(preheat.InvalidArgumentError, match="Roles must alternate"):
                tokenizer.render_chat(messages, **variables)


def test_a_chat_is_encoded_as_its_text_is():
    tokenizer = preheat.Tokenizer(BYTE_LEVEL)
    chat = [*question("Hello World 你好"), {"role": "assistant", "content": "<think> So"}]
    assert tokenizer.encode_chat(chat) == tokenizer.encode(tokenizer.render_chat(chat), add_special_tokens=False)


@pytest.mark.parametrize(
    ("template", "content"),
    [
        ("{{ m.content }}", "</s>"),
        ("{{ m.content | trim | lower }}", " </S> "),
        ("{{ m | tojson }}{{ m }}", "</s>"),
        ("{{ m.content.replace('x', '') }}", "</xs>"),
        ("{{ m.content.split(',') | join }}", "</,s>"),
        ("{{ m.content[::-1] }}", ">s/<"),
        ("<{{ m.content }}>", "/s"),
        ("{% macro f(x) %}{{ '%s' % x }}{% endmacro %}{{ f(m.content) }}", "</s>"),
        ("{{ dict(**{m.content: 1}) }}", "</s>"),
    ],
)
def test_a_users_text_stays_text(tmp_path, template, content):
    tokenizer = with_template(tmp_path, "{% set m = messages[0] %}{{ '<|' + m.role + '|>' }}" + template + "</s>")
    ids = tokenizer.encode_chat(question(content))
    assert (ids[0], ids[-1], ids.count(END)) == (USER, END, 1)
    assert "</s>" in tokenizer.decode(ids, skip_special_tokens=True)


def test_roles_and_variables_cannot_bring_special_tokens_either(tmp_path):
    tokenizer = with_template(tmp_path, "{{ messages[0].role }}{{ tools | tojson }}")
    assert END not in tokenizer.encode_chat([{"role": "</s>", "content": ""}], tools=[{"</s>": "</s>"}])


def test_only_the_assistant_may_write_the_templates_markers():
    tokenizer = preheat.Tokenizer(BYTE_LEVEL)
    (think,) = tokenizer.encode("<think>", add_special_tokens=False)
    assert think not in tokenizer.encode_chat(question("<think>"))
    ids = tokenizer.encode_chat([{"role": "assistant", "content": "<think></s>"}])
    assert (ids.count(think), ids.count(END)) == (1, 1)


@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer_config.json": {"chat_template": "{{ eos_token }}", "eos_token": {"content": "</s>"}}},
        {"chat_template.json": {"chat_template": "{{ eos_token }}"}},
        {"chat_template.jinja": "\ufeff{{ eos_token }}\r\n", "config.json": '{"limit": [0.0, Infinity]}'},
        {
            "tokenizer_config.json": {"chat_template": [{"name": "default", "template": "{{ eos_token }}"}]},
            "special_tokens_map.json": {"eos_token": "</s>"},
        },
    ],
)
def test_each_place_for_a_template_is_read(tmp_path, files):
    folder = changed_tokenizer(tmp_path, files={"chat_template.jinja": None, "generation_config.json": None, **files})
    assert preheat.Tokenizer(folder).render_chat(question("")) == "</s>"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "too many steps"),
        ("{{ range(10 ** 12) }}", "range has more"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "too deeply"),
        ("{% set n = namespace(s='a') %}{% for i in range(99) %}{% set n.s = n.s + n.s %}{% endfor %}", "steps"),
        (
            "{% set n = namespace(x=1) %}{% for i in range(60) %}{% set n.x = [n.x, n.x] %}{% endfor %}{{ n.x }}",
            "steps",
        ),
        ("{% set n = namespace(x=1) %}{% for i in range(999) %}{% set n.x = [n.x] %}{% endfor %}", "nested"),
        ("{{ ('a' * 99999) * 99999 }}", "string grows"),
        ("{{ " + "(" * 9999 + " }}", "nested"),
        ("{{ 1" + " + 1" * 9999 + " }}", "nested"),
        ("\n{% if x %}", "line 2: expected endif"),
        ("\n\n{{ missing.field }}", "line 3: it reads 'field'"),
        ("{{ 1 // 0 }}", "divides by zero"),
        ("{% include 'other' %}", "the tag 'include'"),
        ("{{ 1 | novel }}", "the filter 'novel'"),
        ("", "no chat template"),
    ],
    ids=range(15),
)
def test_a_bad_template_is_refused(tmp_path, template, message):
    with pytest.raises(preheat.Error, match=message):
        with_template(tmp_path, template).render_chat(question("Hello"))


def test_the_file_of_a_tool_template_goes_with_a_template_in_the_configuration(tmp_path):
    (tmp_path / "additional_chat_templates").mkdir()
    files = {
        "chat_template.jinja": None,
        "tokenizer_config.json": {"chat_template": "plain"},
        "additional_chat_templates/tool_use.jinja": "tools",
    }
    tokenizer = preheat.Tokenizer(changed_tokenizer(tmp_path, files=files))
    assert tokenizer.render_chat(question("Hi")) == "plain"
    assert tokenizer.render_chat(question("Hi"), tools=[{"name": "add"}]) == "tools"
