"""Read and write CoNLL-U, keeping everything that a parser does not predict."""

from __future__ import annotations

import dataclasses
import re
from pathlib import Path

from conllu import Token, TokenList
from conllu.exceptions import ParseException
from conllu.parser import DEFAULT_FIELD_PARSERS, DEFAULT_FIELDS

MOST_WORDS = 1000  # Labeled scores for one sentence of this length take hundreds of megabytes.
_PARSED_FIELDS = ("id", "head")
_SENT_ID, _TEXT = re.compile(r"#\s*sent_id\s*=\s*\S"), re.compile(r"#\s*text\s*=")
_SAID_ONCE = re.compile(r"#\s*(newdoc|newpar|parallel_id|global\.\w+)\b")


class InputError(Exception):
    """A fault in a user's file, to be shown without a traceback."""


@dataclasses.dataclass
class Sentence:
    comments: list[str] = dataclasses.field(default_factory=list)
    tokens: list[Token] = dataclasses.field(default_factory=list)

    @property
    def words(self) -> list[Token]:
        """The tokens that take a head: not multiword ranges, and not empty nodes."""
        return [token for token in self.tokens if isinstance(token["id"], int)]

    @property
    def text(self) -> str:
        """The forms as they were written, with a multiword token in place of its words."""
        text, written = "", 0
        for token in self.tokens:
            first, kind, last = token["id"] if isinstance(token["id"], tuple) else [token["id"]] * 3
            if kind != "." and first > written:
                text += token["form"] + " " * ("SpaceAfter=No" not in token["misc"].split("|"))
                written = last
        return text.rstrip(" ")

    def comments_of_copy(self, rank: int) -> list[str]:
        """The comments of one of several copies: its own ID, and no second start of a document."""
        kept = [line for line in self.comments if rank == 1 or not _SAID_ONCE.match(line)]
        return [f"{line}-rank{rank}" if _SENT_ID.match(line) else line for line in kept]

    def serialize(self) -> str:
        return "".join(f"{line}\n" for line in self.comments) + TokenList(self.tokens).serialize()


def is_root(label: str) -> bool:
    return label.partition(":")[0] == "root"


def as_in_ud(label: str) -> str:
    """Some tools write the root's label in capitals."""
    return label.lower() if is_root(label.lower()) else label


def add_required_comments(sentences: list[Sentence]) -> None:
    """Give each sentence the ID and the text that UD requires, unless it has them."""
    lines = (line for sentence in sentences for line in sentence.comments)
    taken = {line.partition("=")[2].strip() for line in lines if _SENT_ID.match(line)}
    for number, sentence in enumerate(sentences, start=1):
        if not any(map(_SENT_ID.match, sentence.comments)):
            name = str(number)
            while name in taken:
                name += "b"
            sentence.comments.append(f"# sent_id = {name}")
        if not any(map(_TEXT.match, sentence.comments)):
            sentence.comments.append(f"# text = {sentence.text}")


def read(path: Path, most_words: int = MOST_WORDS) -> list[Sentence]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: cannot be read as UTF-8 text: {error}") from None
    sentences, sentence = [], Sentence()
    word_lines: list[int] = []
    # Line by line, because conllu's own reader drops free-text comments and line numbers.
    for number, line in enumerate([*lines, ""], start=1):
        if line.startswith("#"):
            sentence.comments.append(line.rstrip(" \t"))
        elif line.strip():
            token = _parse_token(line, len(word_lines) + 1, f"{path}:{number}")
            sentence.tokens.append(token)
            word_lines += [number] * isinstance(token["id"], int)
            if len(word_lines) > most_words:
                raise InputError(
                    f"{path}:{number}: this model takes sentences of at most {most_words} words. "
                    "Split this one."
                )
        elif sentence.tokens:
            _check_heads(sentence, [f"{path}:{n}" for n in word_lines or [number - 1]])
            sentences.append(sentence)
            sentence, word_lines = Sentence(), []
    if not sentences:
        raise InputError(f"{path}: there are no sentences in it.")
    sentences[-1].comments += sentence.comments
    return sentences


def _parse_token(line: str, next_word: int, place: str) -> Token:
    # Editors leave spaces and tabs at the end of a line, which would end up inside MISC.
    cells, count = [cell.strip(" ") for cell in line.split("\t")], len(DEFAULT_FIELDS)
    if len(cells) < count or any(cells[count:]):
        raise InputError(
            f"{place}: expected {count} columns separated by tabs, but found {len(cells)}. "
            "The input must be tokenised and tagged CoNLL-U."
        )
    token = Token({name: cell or "_" for name, cell in zip(DEFAULT_FIELDS, cells)})
    token["deprel"] = as_in_ud(token["deprel"])
    for name in _PARSED_FIELDS:
        try:
            token[name] = DEFAULT_FIELD_PARSERS[name]([token[name]], 0)
        except ParseException as error:
            raise InputError(f"{place}: in the {name} column, {error}") from None
    if not isinstance(token["id"], tuple) and token["id"] != next_word:
        raise InputError(f"{place}: expected word {next_word}, but the ID is {line.split()[0]}.")
    return token


def _check_heads(sentence: Sentence, places: list[str]) -> None:
    words = sentence.words
    if not words:
        raise InputError(f"{places[0]}: this sentence has no words.")
    for word, place in zip(words, places):
        if word["head"] is not None and not 0 <= word["head"] <= len(words):
            raise InputError(f"{place}: HEAD is {word['head']}, but there are {len(words)} words.")
