import numpy as np
import pytest

from tests.tasks.fixtures import BYTE_LEVEL, TEXT, changed_tokenizer, preheat, read_json
from tools.cases.case import FIXTURES

ANSWERS = read_json(TEXT / "models/answers.json")
PROMPT, CONTEXT = ANSWERS["prompt"], 256
CACHED = ["cache", "hybrid", "ring"]


def opened(kind, tokenizer=BYTE_LEVEL):
    return preheat.Generator(TEXT / f"models/{kind}.pt2", tokenizer, threads=1)


def finished(generation):
    generation.read()
    return generation


def generated(generator, prompt, **settings):
    return finished(generator.generate(prompt, **{"max_tokens": 12, "ignore_stop_tokens": True, **settings}))


def tokens(count, seed=0):
    return np.random.default_rng(seed).integers(6, 300, count).tolist()


@pytest.mark.parametrize("kind", ANSWERS["generated"])
def test_greedy_tokens_are_pytorchs(kind):
    generator, expected = opened(kind), ANSWERS["generated"][kind]
    for _ in range(2):
        generation = generated(generator, PROMPT, max_tokens=len(expected))
        assert (generation.ids, generation.finish) == (expected, "max_tokens")
        assert generation.text == generator.tokenizer.decode(expected, skip_special_tokens=True)


def test_only_the_last_tokens_logits_are_computed():
    inputs = np.array([tokens(5)]), np.arange(5)
    (whole,) = preheat.load(TEXT / "models/cache.pt2").run(*inputs)
    (last,) = preheat.load(TEXT / "models/cache.pt2", last_position_only=True).run(*inputs)
    np.testing.assert_allclose(last, whole[:, -1:], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("kind", CACHED)
def test_going_on_computes_only_the_new_tokens(kind):
    generator = opened(kind)
    prompt = tokens(30)
    prompt += generated(generator, prompt).ids + tokens(5, seed=1)
    generation = generated(generator, prompt)
    assert generation.reused_tokens == 41
    assert generation.ids == generated(opened(kind), prompt).ids


@pytest.mark.parametrize("kind", CACHED)
def test_any_edit_gives_what_a_fresh_run_gives(kind):
    generator, prompt, rng = opened(kind), tokens(70), np.random.default_rng(0)
    for edit in range(25):
        generation = generated(generator, prompt)
        assert generation.ids == generated(opened(kind), prompt).ids
        kept = (prompt + generation.ids)[: max(1, len(prompt) + rng.integers(-30, 12))]
        prompt = kept + tokens(rng.choice([0, 1, 20]), seed=edit)


@pytest.mark.parametrize(("kind", "first", "second"), [("cache", 56, 56), ("hybrid", 0, 54)])
def test_an_edit_reuses_a_kv_cache_at_once_and_other_state_from_the_second_time(kind, first, second):
    generator = opened(kind)
    reused = [generated(generator, tokens(60) + tokens(10, seed)).reused_tokens for seed in (1, 2, 3)]
    assert reused == [0, first, second]


def test_a_chat_keeps_its_messages_and_can_be_edited():
    generator = opened("hybrid")
    generator.messages = [{"role": "system", "content": "Be brief.", "name": "rules"}]
    reply = generator.chat("Hello", max_tokens=6).read()
    generator.chat("Why?", max_tokens=6).read()
    system, question, answer, *_ = generator.messages
    assert (system["name"], question["content"], answer) == ("rules", "Hello", {"role": "assistant", "content": reply})

    fresh = opened("hybrid")
    generator.messages = fresh.messages = generator.messages[:3]
    assert generator.chat("How?", max_tokens=6).read() == fresh.chat("How?", max_tokens=6).read()


@pytest.mark.parametrize("kind", CACHED)
def test_a_saved_conversation_goes_on_where_it_was(tmp_path, kind):
    first, second = opened(kind), opened(kind)
    first.messages = [{"role": "user", "content": "Hello"}]
    generated(first, tokens(40), max_tokens=0)
    first.save(tmp_path / "saved")
    generated(second, tokens(60, seed=1))
    second.restore(tmp_path / "saved")
    assert second.messages == first.messages
    generation = generated(second, tokens(40))
    assert (generation.reused_tokens, generation.ids) == (39, generated(opened(kind), tokens(40)).ids)


def test_its_size_follows_the_filled_cache(tmp_path):
    sizes = []
    for count in (20, 200):
        generator = opened("cache")
        generated(generator, tokens(count), max_tokens=0)
        generator.save(tmp_path / "saved")
        sizes.append((tmp_path / "saved").stat().st_size)
    assert 5 * sizes[0] < sizes[1]


def test_a_damaged_or_foreign_conversation_changes_nothing(tmp_path):
    generator, other, path = opened("cache"), opened("hybrid"), tmp_path / "saved"
    other.chat("Hello", max_tokens=2).read()
    other.save(path)
    foreign = path.read_bytes()
    generator.chat("Hi", max_tokens=2).read()
    generator.save(path)
    own, messages = path.read_bytes(), generator.messages
    for contents, message in [
        (foreign, "another model"),
        (own[:-1], "cut short"),
        (own[:50] + b"?" + own[51:], "damaged"),
        (b"", "another kind"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(preheat.Error, match=message):
            generator.restore(path)
    assert generator.messages == messages


@pytest.mark.parametrize("kind", ["cache", "hybrid", "stateless"])
def test_a_full_context_is_reported_and_leaves_the_generator_usable(kind):
    generator = opened(kind)
    generation = generated(generator, tokens(CONTEXT - 3))
    assert (generation.finish, len(generation.ids)) == ("context_full", 4)
    with pytest.raises(preheat.InvalidArgumentError, match="the context is full"):
        generator.chat("a " * CONTEXT).read()
    assert generator.messages == ()
    assert generated(generator, PROMPT).ids == ANSWERS["generated"][kind][:12]


def test_stop_tokens_come_from_the_files_beside_the_tokenizer(tmp_path):
    expected = ANSWERS["generated"]["cache"]
    folder = changed_tokenizer(tmp_path, files={"generation_config.json": {"eos_token_id": [1.0, expected[5]]}})
    generator = opened("cache", folder)
    generation = finished(generator.generate(PROMPT))
    assert (generation.ids, generation.finish) == (expected[: expected.index(expected[5]) + 1], "stop_token")
    assert generation.text == generator.tokenizer.decode(generation.ids[:-1], skip_special_tokens=True)


def test_a_decoder_gets_its_language_and_never_a_suppressed_token(tmp_path):
    def with_config(**config):
        files = {"generation_config.json": {"decoder_start_token_id": 0, **config}}
        return opened("encoder", changed_tokenizer(tmp_path, files=files))

    expected = ANSWERS["generated"]["encoder"]
    languages = {"<|xx|>": (expected[0] + 1) % 300, "<|yy|>": expected[0]}
    assert generated(with_config(lang_to_id=languages), PROMPT).ids == expected[1:13]
    assert not set(generated(with_config(suppress_tokens=expected), PROMPT).ids) & set(expected)


@pytest.mark.parametrize("kind", ["unconnected", "half_connected"])
def test_a_decoder_that_misses_the_encoders_state_is_refused(kind):
    generator = preheat.Generator(preheat.load(TEXT / f"models/{kind}.pt2"), BYTE_LEVEL)
    for _ in range(2):
        with pytest.raises(preheat.Error, match="does not see the state that method 'encoder' leaves"):
            generated(generator, [1, 2, 3])


def test_text_streams_in_whole_characters_and_ends_before_a_stop_string():
    generator, settings = opened("cache"), {"temperature": 50, "max_tokens": 200, "ignore_stop_tokens": True}
    generation = generator.generate(PROMPT, **settings)
    pieces = list(generation)
    text = generator.tokenizer.decode(generation.ids, skip_special_tokens=True)
    assert "" in pieces and "".join(pieces) == text
    for start in range(0, 100, 7):
        stop = text[start : start + 5]
        if "\0" not in stop:
            stopped = generator.generate(PROMPT, stop=[stop, stop[:4] + "no such text"], **settings)
            assert (stopped.read(), stopped.finish) == (text[: text.index(stop)], "stop_string")


def test_a_seed_decides_the_tokens():
    first, again, other = (generated(opened("cache"), PROMPT, temperature=2, seed=seed).ids for seed in (1, 1, 2))
    assert first == again != other


def test_cancelling_keeps_the_conversation():
    generator = opened("hybrid")
    generation = generator.chat("Hello", ignore_stop_tokens=True)
    next(generation), next(generation)
    generator.cancel()
    assert generation.read() == generator.messages[1]["content"]
    assert (generation.finish, len(generation.ids)) == ("interrupted", 2)
    superseded = generator.generate(PROMPT)
    assert generated(generator, PROMPT).ids == ANSWERS["generated"]["hybrid"][:12]
    assert (superseded.read(), superseded.finish) == ("", "interrupted")


@pytest.mark.parametrize(
    ("prompt", "settings", "message"),
    [
        ([], {}, "empty"),
        ([100_000], {}, "is the tokenizer its own"),
        (np.zeros((1, 2, 3), np.float32), {}, "takes text, not features"),
        ("a", {"top_p": 2}, "top_p must be from 0 to 1"),
        ("a", {"temperature": float("nan")}, "temperature"),
        ("a", {"stop": ""}, "empty"),
        ("a", {"top": 1}, "no setting 'top'"),
    ],
)
def test_a_bad_request_is_refused(prompt, settings, message):
    with pytest.raises(preheat.InvalidArgumentError, match=message):
        opened("cache").generate(prompt, **settings)


def test_what_is_no_language_model_is_explained():
    with pytest.raises(preheat.UnsupportedError, match=r"input 0 of method 'forward'.* f32\[.*is not what a language"):
        preheat.Generator(FIXTURES / "basic/mlp/model.pte", BYTE_LEVEL)


def only_allowing(token):
    return {"generation_config.json": {"suppress_tokens": [other for other in range(1000) if other != token]}}


@pytest.mark.parametrize(("token", "finish"), [(3, "stop_token"), (100, "max_tokens")])
def test_the_models_own_stop_tokens_count_if_they_are_special(tmp_path, token, finish):
    generator = opened("stateless", changed_tokenizer(tmp_path, files=only_allowing(token)))
    assert finished(generator.generate(PROMPT, max_tokens=2)).finish == finish


def test_a_space_is_kept_after_a_character_that_is_spelled_in_bytes(tmp_path):
    model = read_json(TEXT / "byte_fallback/tokenizer.json")["model"]
    ids = model["vocab"]
    ids["<0xA9>"], ids["▁h"] = ids["▁h"], ids["<0xA9>"]  # The byte gets an id that the small model has.
    folder = changed_tokenizer(tmp_path, TEXT / "byte_fallback", only_allowing(ids["▁th"]), model=model)
    assert generated(opened("cache", folder), [ids["<0xA9>"]], max_tokens=2).text == " th th"


def test_sampling_keeps_50_tokens_by_default(tmp_path):
    files = {"generation_config.json": {"do_sample": True, "temperature": 50}}
    generator = opened("cache", changed_tokenizer(tmp_path, files=files))
    default, fifty, every = (generated(generator, PROMPT, **top).ids for top in ({}, {"top_k": 50}, {"top_k": 0}))
    assert default == fifty != every


def test_saving_replaces_no_other_kind_of_file(tmp_path):
    generator, path = opened("cache"), tmp_path / "notes"
    path.write_text("Keep")
    with pytest.raises(preheat.InvalidArgumentError, match="no saved conversation"):
        generator.save(path)
    assert path.read_text() == "Keep"
    path.write_text("")
    generator.save(path)
    generator.save(path)
    generator.restore(path)
