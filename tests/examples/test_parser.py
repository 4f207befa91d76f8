"""The worked parser, on its built-in sample."""

import importlib
import itertools
import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from libraries import require
from oracles import Enumerated

torch = require("torch")
for dependency in ("conllu", "safetensors", "tqdm"):
    require(dependency)

FOLDER = Path(__file__).parents[2] / "examples/parser"
SAMPLE = FOLDER / "sample.conllu"
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
sys.path.insert(0, str(FOLDER))
model, parse, siblings, train, treebank = map(
    importlib.import_module, ["model", "parse", "siblings", "train", "treebank"]
)


@pytest.fixture
def run(monkeypatch, capsys):
    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", ["script", *map(str, arguments)])
        script.main()
        return capsys.readouterr().out

    return run


def new_parser(with_siblings=False):
    torch.manual_seed(0)
    settings = model.Settings.from_treebank(treebank.read(SAMPLE), False, with_siblings)
    parser = model.Parser(settings).eval()
    for parameter in parser.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    return parser


@pytest.fixture(scope="module", params=[False, True], ids=["arcs", "siblings"])
def untrained(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    new_parser(with_siblings=request.param).save(folder)
    return folder


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "input.conllu").write_text(text, encoding="utf-8")
        return tmp_path / "input.conllu"

    return write


def sentence_of(*arcs):
    """CoNLL-U with these heads and labels, each written as in "2:nsubj"."""
    lines = (f"{i}\tgo\t_\tVERB\t_\t_\t{arc}\t_\t_\n" for i, arc in enumerate(arcs, start=1))
    return "".join(line.replace(":", "\t", 1) for line in lines) + "\n"


def comments(text, name):
    return re.findall(rf"^# {name} = (.*)", text, re.M)


def arcs_in(text):
    return [arc for arc in columns(text, 6, 7) if arc[0] != "_"]


def assert_root_rule(text):
    arcs = arcs_in(text)
    assert {head for head, label in arcs if label == "root"} == {"0"}
    assert {label for head, label in arcs if head == "0"} == {"root"}


def columns(text, *kept):
    return [[line.split("\t")[i] for i in kept] for line in text.split("\n") if "\t" in line]


@pytest.mark.parametrize(
    ("options", "outside"),
    [([], 0), (["--projective"], 1), (["--siblings"], 1), (["--loss", "softmax"], 0)],
)
def test_each_loss_learns_the_sample(run, tmp_path, options, outside):
    report = run(
        train, "--train", SAMPLE, "--dev", SAMPLE, "--model", tmp_path, "--epochs", 60, *options
    )
    assert f"in part: {outside} of 8" in report
    assert "Non-finite steps: 0" in report
    parsed, gold = (
        columns(run(parse, "--model", tmp_path, SAMPLE), 6),
        columns(SAMPLE.read_text(), 6),
    )
    assert outside <= sum(a != b for a, b in zip(parsed, gold) if b != ["_"]) <= 3


def test_only_the_predictions_change(run, untrained, tmp_path):
    clean = SAMPLE.read_text().replace("3\t.\t", "2.1\tgo" + "\t_" * 6 + "\t2:conj\tA=b|C\n3\t.\t")
    messy = tmp_path / "messy.conllu"
    messy.write_bytes(clean.replace("\n", "\r\n").encode("utf-8-sig"))
    for options in ([], ["--mbr"]):
        output = run(parse, "--model", untrained, messy, *options)
        assert columns(output, 0, 1, 2, 3, 4, 5, 8) == columns(clean, 0, 1, 2, 3, 4, 5, 8)
        assert all(line in output for line in clean.split("\n") if line[:2] in ("# ", "2-", "2."))
        assert output.count("# tree_entropy") == columns(output, 6).count(["0"]) == 8
        assert output.count("SpaceAfter=No|HeadProb=") == 8
    messy.write_text(output)
    assert run(parse, "--model", untrained, messy, "--mbr") == output


@pytest.mark.parametrize("ending", [" ", "  ", "\t", " \t\t"])
def test_trailing_spaces_change_nothing(run, untrained, write, ending):
    messy = write(SAMPLE.read_text().replace("\n", ending + "\n"))
    assert run(parse, "--model", untrained, messy) == run(parse, "--model", untrained, SAMPLE)


@pytest.mark.parametrize("options", [[], ["--mbr"], ["--k-best", 20]])
def test_root_stands_exactly_where_the_head_is_0(run, untrained, options):
    assert_root_rule(run(parse, "--model", untrained, SAMPLE, *options))


def test_the_valid_trees_hold_all_the_probability(run, untrained, write):
    output = run(parse, "--model", untrained, write(sentence_of("_:_", "_:_")), "--k-best", 50)
    chances = np.array(comments(output, "tree_probability"), float)
    assert len(chances) == 2 * (len(model.Parser.load(untrained).labels) - 1)
    assert (np.diff(chances) <= 0).all()
    assert chances.sum() == pytest.approx(1, abs=1e-3)
    entropy = float(comments(output, "tree_entropy")[0])
    assert entropy == pytest.approx(-chances @ np.log(chances), abs=2e-3)
    first_words = np.array(columns(output, 6, 7, 9)[::2])
    for head, label, misc in first_words:
        same_head = first_words[:, 0] == head
        expected = chances @ same_head, chances @ (same_head & (first_words[:, 1] == label))
        written = [float(field.split("=")[1]) for field in misc.split("|")]
        assert written == pytest.approx(expected, abs=1e-3)


def test_each_copy_has_its_own_id(run, untrained, write):
    once = ["# global.columns = ID FORM", "# newdoc id = a", "# newpar", "# parallel_id = a/1"]
    source = write("\n".join([*once, SAMPLE.read_text()]))
    output = run(parse, "--model", untrained, source, "--k-best", 3)
    expected = [f"sample-{number}-rank{rank}" for number in range(1, 9) for rank in (1, 2, 3)]
    assert comments(output, "sent_id") == expected
    assert [output.split("\n").count(line) for line in once] == [1] * 4


def test_missing_ids_and_texts_are_added(run, untrained, write):
    bare = re.sub(r"^#.*\n", "", SAMPLE.read_text(), flags=re.M)
    output = run(parse, "--model", untrained, write("# sent_id = 2\n" + bare))
    assert comments(output, "text") == comments(SAMPLE.read_text(), "text")
    assert comments(output, "sent_id") == ["2", "2b", *"345678"]


@pytest.mark.parametrize(
    ("gold", "kept"),
    [
        ("0:ROOT 1:obj", "0:root 1:obj"),
        ("0:obj 1:root 1:obj", "0:_ 1:_ 1:obj"),
        ("0:root 1:obj _:obj", "0:root 1:obj _:obj"),
        ("_:root 0:root 2:obj 2:obj", None),
        ("_:obj _:obj", None),
    ],
)
@pytest.mark.parametrize("with_siblings", [False, True])
def test_annotation_that_breaks_the_root_rule(write, gold, kept, with_siblings):
    parser = new_parser(with_siblings=with_siblings)

    def example(arcs):
        return train.example(parser, treebank.read(write(sentence_of(*arcs.split())))[0])

    found = train.within_support(parser, example(gold))
    if kept:
        assert all(map(torch.equal, found, example(kept)))
    else:  # Either of two words has to give way.
        assert (found.labels != example(gold).labels).sum() == 1
    for loss in train.LOSSES:
        assert 0 <= train.backward(parser, parser, [found], loss) < math.inf
    assert all(parameter.grad.isfinite().all() for parameter in parser.parameters())


def test_a_treebank_without_labels(run, write, tmp_path):
    source = write(sentence_of("0:_", "1:_", "1:_"))
    run(train, "--train", source, "--dev", source, "--model", tmp_path, "--epochs", 20)
    output = run(parse, "--model", tmp_path, source)
    assert columns(output, 6, 7) == [["0", "root"], ["1", "dep"], ["1", "dep"]]


class TestSiblings:
    """A padded batch, against every labeled projective tree."""

    LENGTHS = (4, 1, 3)

    @pytest.fixture(autouse=True)
    def _problem(self, rng):
        scores, triples = rng.normal(size=(3, 5, 5, 3)), rng.normal(size=(3, 5, 5, 5))
        scores[:, 0, :, :2] = scores[:, 1:, :, 2] = -np.inf
        inputs = (torch.tensor(values, dtype=torch.float32) for values in (scores, triples))
        self.trees = siblings.LabeledSiblingTrees(*inputs, torch.tensor(self.LENGTHS))
        self.enumerated = []
        for by_label, by_sibling, words in zip(scores, triples, self.LENGTHS):
            every = Enumerated(by_label[: words + 1, : words + 1], True, projective=True)
            totals = every.scores + [self.sibling_score(by_sibling, h) for h in every.parts[0]]
            self.enumerated.append((every, totals, np.exp(totals - np.logaddexp.reduce(totals))))

    @staticmethod
    def sibling_score(scores, heads):
        total = 0
        for head in range(len(heads)):
            children = np.flatnonzero(heads == head)
            for side in (children[children > head], children[children < head][::-1]):
                total += sum(scores[head, d, s] for s, d in itertools.pairwise([head, *side]))
        return total

    def test_marginals_and_entropy(self):
        found = zip(self.trees.marginals(), self.trees.entropy())
        for (every, _, chances), (marginals, entropy) in zip(self.enumerated, found):
            padding = (0, 5 - every.shape[0])
            expected = np.pad(every.by_arc(chances), [padding, padding, (0, 0)])
            np.testing.assert_allclose(marginals, expected, atol=1e-5)
            possible = chances[chances > 0]
            assert entropy.item() == pytest.approx(-possible @ np.log(possible), abs=1e-5)

    def test_the_best_trees(self):
        (heads, labels), scores = self.trees.top_k(40)
        assert all(map(torch.equal, self.trees.argmax(), (heads[0], labels[0])))
        log_probs = self.trees.log_prob((heads, labels))
        for i, (every, totals, chances) in enumerate(self.enumerated):
            order = np.argsort(-totals)[: min(40, np.isfinite(totals).sum())]
            count = len(order)
            found = every.index(heads[:count, i].numpy(), labels[:count, i].numpy())
            assert found.tolist() == order.tolist()
            np.testing.assert_allclose(scores[:count, i], totals[order], atol=1e-5)
            np.testing.assert_allclose(log_probs[:count, i], np.log(chances[order]), atol=1e-5)
            assert log_probs[count:, i].isneginf().all()

    def test_partial_annotation(self):
        heads = np.array([[-1, 2, -1, -1, 3], [-1, -1, -1, -1, -1], [-1, -1, 0, 2, -1]])
        labels = np.array([[-1, 1, 2, -1, -1], [-1, 2, -1, -1, -1], [-1, 0, 2, 1, -1]])
        found = self.trees.log_prob((torch.tensor(heads), torch.tensor(labels)), partial=True)
        for i, (every, _, chances) in enumerate(self.enumerated):
            known = np.stack([heads, labels])[:, i, None, : every.shape[0]]
            agrees = ((known < 0) | (known == np.stack(every.parts))).all(axis=(0, 2))
            assert found[i].item() == pytest.approx(math.log(chances @ agrees), abs=1e-5)


def test_long_sentences_with_siblings_are_kept_apart_or_refused(run, write, tmp_path):
    parser = new_parser(with_siblings=True)
    assert list(parser.batches([300, 20, 300, 20])) == [[1, 3], [0], [2]]
    parser.save(tmp_path)
    with pytest.raises(SystemExit, match=r"input\.conllu:401: .* at most 400 words"):
        run(parse, "--model", tmp_path, write(sentence_of(*["_:_"] * 401)))


def save_in_format_1(folder, labels):
    """A file as version 0.1.0 laid it out, with seeded weights. It uses none of today's code."""
    features = [["the"], ["the"], ["NOUN", "VERB"], ["_"], ["_"]]
    shapes = {f"embeddings.{i}.weight": (2 + len(known), 48) for i, known in enumerate(features)}
    for (layer, inputs), way in itertools.product(enumerate([240, 16]), ["leftward", "rightward"]):
        for kind, size in [("ih", inputs), ("hh", 8)]:
            shapes[f"layers.{layer}.{way}.weight_{kind}_l0"] = (32, size)
            shapes[f"layers.{layer}.{way}.bias_{kind}_l0"] = (32,)
    linear = {"project": (112, 16), "arc": (8, 8), "distance": (26, 8)}
    for name, shape in (linear | {"label": (49 * len(labels), 48)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.RandomState(32)  # Unlike a Generator's, its stream is fixed for good.
    weights = {
        name: torch.tensor(random.uniform(-0.5, 0.5, shapes[name]), dtype=torch.float32)
        for name in sorted(shapes)
    }
    settings = {"features": features, "labels": labels, "projective": False}
    settings |= {"width": 8, "depth": 2, "dropout": 0.45}
    metadata = {"format": "1", "settings": json.dumps(settings)}
    require("safetensors.torch").save_file(weights, folder / "parser.safetensors", metadata)
    return weights


# What version 0.1.0 wrote with that model, by sentence. Its other four trees broke the root rule.
OLD_BEST_TREES = {
    0: "0:root 5:nsubj 1:nsubj 1:nsubj 1:nsubj 1:nsubj",
    2: "0:root 5:nsubj 5:obj 1:nsubj 1:nsubj",
    4: "7:nsubj 0:root 7:obj 7:obj 7:obj 1:nsubj 2:nsubj",
    5: "0:root 5:obj 5:obj 1:nsubj 1:nsubj",
}
OLD_MBR_TREES = {
    0: "0:root 6:nsubj 1:nsubj 1:nsubj 1:nsubj 1:nsubj",
    2: "0:root 5:nsubj 5:obj 1:nsubj 1:nsubj",
    4: "7:nsubj 0:root 7:obj 7:obj 7:obj 1:nsubj 2:nsubj",
    5: "0:root 5:obj 5:obj 1:nsubj 1:nsubj",
}


@pytest.mark.parametrize(("options", "valid"), [([], OLD_BEST_TREES), (["--mbr"], OLD_MBR_TREES)])
def test_a_model_of_format_1_keeps_its_valid_trees(run, tmp_path, options, valid):
    weights = save_in_format_1(tmp_path, ["nsubj", "obj", "root"])
    parser = model.Parser.load(tmp_path)
    torch.testing.assert_close(dict(parser.state_dict()), weights, atol=0, rtol=0)
    output = run(parse, "--model", tmp_path, SAMPLE, *options)
    assert_root_rule(output)
    sentences = output.split("\n\n")
    for number, tree in valid.items():
        assert " ".join(map(":".join, arcs_in(sentences[number]))) == tree
    parser.save(tmp_path)
    assert run(parse, "--model", tmp_path, SAMPLE, *options) == output


@pytest.mark.parametrize("labels", [["dep"], ["root"], ["ROOT", "obj"]])
def test_a_model_of_format_1_that_lacks_a_label(run, tmp_path, labels):
    save_in_format_1(tmp_path, labels)
    for options in ([], ["--mbr"], ["--k-best", 3]):
        assert_root_rule(run(parse, "--model", tmp_path, SAMPLE, *options))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2\tdog\t_\t", "2\tdog\t", ":5: expected 10 columns"),
        ("2\tdog", "7\tdog", ":5: expected word 2"),
        ("3\tnsubj", "x\tnsubj", ":5: .*head"),
        ("3\tnsubj", "9\tnsubj", ":5: HEAD is 9"),
    ],
)
def test_a_malformed_line_is_located(run, untrained, tmp_path, old, new, message):
    (tmp_path / "bad.conllu").write_text(SAMPLE.read_text().replace(old, new, 1))
    with pytest.raises(SystemExit, match="bad.conllu" + message):
        run(parse, "--model", untrained, tmp_path / "bad.conllu")


def test_evaluation(run, untrained):
    evaluate = importlib.import_module("evaluate")
    chances, right = torch.tensor([0.9, 0.5, 0.5, 0.7]), torch.tensor([True, True, False, False])
    assert evaluate.area_under_curve(chances, right) == 2.5 / 4
    assert "of a training step" in run(evaluate, "--model", untrained, SAMPLE)


def test_a_pickle_is_not_a_model(run, tmp_path):
    torch.save({}, tmp_path / "parser.safetensors")
    with pytest.raises(SystemExit, match="not a model"):
        run(parse, "--model", tmp_path, SAMPLE)


def gradients(wrap, count):
    sentences, parser = treebank.read(SAMPLE), new_parser().double()
    train.backward(
        wrap(parser), parser, [train.example(parser, s) for s in sentences[:count]], "crf"
    )
    return torch.cat([parameter.grad.ravel() for parameter in parser.parameters()])


def test_two_processes_have_the_gradients_of_one(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    options = ["--train", SAMPLE, "--dev", SAMPLE, "--model", tmp_path, "--epochs", "2"]
    subprocess.run([*torchrun, __file__, *options], check=True, timeout=200, env=ENVIRONMENT)
    for count in (1, 7):
        expected = gradients(lambda parser: parser, count)
        assert expected.abs().max() > 1e-3
        torch.testing.assert_close(
            torch.load(tmp_path / f"{count}.pt"), expected, atol=1e-12, rtol=0
        )
    assert model.Parser.load(tmp_path).settings.labels


def save_gradients_and_train(options, really_train=train.train):
    for count in (1, 7):
        result = gradients(torch.nn.parallel.DistributedDataParallel, count)
        if torch.distributed.get_rank() == 0:
            torch.save(result, options.model / f"{count}.pt")
    really_train(options)


if __name__ == "__main__":  # One launch serves both checks, since starting processes is slow.
    train.train = save_gradients_and_train
    train.main()
