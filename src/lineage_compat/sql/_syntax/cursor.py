"""Reading a statement's tokens from left to right, stepping over brackets."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sqlglot import Token, TokenType

from lineage_compat.sql import _limits
from lineage_compat.sql._problems import TooLarge, Unreadable

_OPENERS = {"(": ")", "[": "]", "{": "}"}
_CLOSERS = frozenset(_OPENERS.values())
_NESTING = frozenset({*_OPENERS, *_CLOSERS, "CASE", "END"})
_QUOTED = frozenset({TokenType.STRING, TokenType.IDENTIFIER})
NAME_TOKENS = (TokenType.VAR, TokenType.IDENTIFIER)
_UNRESERVED = frozenset({"OUTPUT", "OPTION", "SETTINGS", "LIMIT", "OFFSET", "FORMAT", "LOOP"})
_NAME_PREFIXES = frozenset({".", "@", "#"})


class Part(NamedTuple):
    """One part of a dotted name, as written."""

    text: str
    quoted: bool = False


class Tokens:
    """A statement's tokens, with the keyword that each spells and the partner of each bracket.

    sqlglot joins some keywords, such as GROUP BY, but not the same ones in every dialect. Here
    such a token appears once for each of its words.
    """

    def __init__(self, tokens: Sequence[Token], sql: str) -> None:
        self.sql = sql
        self.tokens = list(tokens)
        self.words = ["" if t.token_type in _QUOTED else t.text.upper() for t in tokens]
        untidy = [i for i, word in enumerate(self.words) if word in _NAME_PREFIXES or " " in word]
        for index in reversed(untidy):
            self._tidy(index)
        self.partners = _partners(self.words)
        self.distinct_words = frozenset(self.words)

    def _tidy(self, index: int) -> None:
        words, tokens = self.words, self.tokens
        if " " in words[index]:
            parts = words[index].split()
            words[index : index + 1] = parts
            tokens[index : index + 1] = [tokens[index]] * len(parts)
            return
        # A part of a dotted name or a variable is no keyword, however it is spelled.
        if index + 1 < len(words) and words[index + 1][:1].isalpha():
            words[index + 1] = ""
        is_joined = index and tokens[index - 1].end + 1 == tokens[index].start
        if is_joined and words[index] == "." and words[index - 1].isalpha():
            words[index - 1] = ""
            tokens[index - 1].token_type = TokenType.VAR


def _partners(words: list[str]) -> dict[int, int]:
    partners: dict[int, int] = {}
    opened: list[int] = []
    open_cases = 0
    for index, word in itertools.compress(enumerate(words), map(_NESTING.__contains__, words)):
        if word == "CASE" or (word == "END" and open_cases):
            open_cases += 1 if word == "CASE" else -1
            if open_cases > _limits.UNBRACKETED_DEPTH:
                raise TooLarge(f"nested more than {_limits.UNBRACKETED_DEPTH} CASEs deep")
        elif word in _OPENERS:
            opened.append(index)
            if len(opened) > _limits.BRACKET_DEPTH:
                raise TooLarge(f"nested more than {_limits.BRACKET_DEPTH} brackets deep")
        elif word in _CLOSERS:
            if not opened or _OPENERS[words[opened[-1]]] != word:
                raise Unreadable
            partners[opened.pop()] = index
    if opened:
        raise Unreadable
    return partners


class Cursor:
    """A position in a stretch of tokens. It is true while tokens remain."""

    __slots__ = ("at", "end", "stream")

    def __init__(self, stream: Tokens, at: int = 0, end: int | None = None) -> None:
        self.stream = stream
        self.at = at
        self.end = len(stream.words) if end is None else end

    def __bool__(self) -> bool:
        return self.at < self.end

    def __len__(self) -> int:
        return max(0, self.end - self.at)

    def copy(self) -> Cursor:
        return Cursor(self.stream, self.at, self.end)

    @property
    def word(self) -> str:
        """The next token in capitals. Empty for a string, a quoted name, or at the end."""
        return self.stream.words[self.at] if self.at < self.end else ""

    def peek(self, ahead: int = 1) -> str:
        index = self.at + ahead
        return self.stream.words[index] if 0 <= index < self.end else ""

    @property
    def token(self) -> Token:
        if self.at >= self.end:
            raise Unreadable
        return self.stream.tokens[self.at]

    @property
    def words(self) -> list[str]:
        return self.stream.words[self.at : self.end]

    @property
    def tokens(self) -> list[Token]:
        """The remaining tokens, as sqlglot made them."""
        tokens = self.stream.tokens[self.at : self.end]
        return [token for i, token in enumerate(tokens) if not i or token is not tokens[i - 1]]

    def skip(self) -> None:
        """Step over one token, or a whole pair of brackets."""
        self.at = self.stream.partners.get(self.at, self.at) + 1

    def sees(self, phrase: str) -> bool:
        word = self.word
        if not word or not phrase.startswith(word):
            return False
        expected = phrase.split()
        return self.stream.words[self.at : min(self.end, self.at + len(expected))] == expected

    def take(self, *phrases: str) -> str:
        """Step over the first of the phrases that comes next, and return it."""
        word = self.word
        for phrase in phrases:
            if word and phrase.startswith(word) and self.sees(phrase):
                self.at += phrase.count(" ") + 1
                return phrase
        return ""

    def take_all(self, words: Collection[str]) -> set[str]:
        """Step over any run of these words."""
        taken = set()
        while self.word in words:
            taken.add(self.word)
            self.at += 1
        return taken

    def expect(self, *phrases: str) -> str:
        if phrase := self.take(*phrases):
            return phrase
        raise Unreadable

    def group(self) -> Cursor | None:
        """The inside of the brackets that come next, stepping over them."""
        if self.word not in _OPENERS:
            return None
        start = self.at + 1
        self.skip()
        return Cursor(self.stream, start, self.at - 1)

    def expect_group(self) -> Cursor:
        group = self.group()
        if group is None:
            raise Unreadable
        return group

    def string(self) -> str | None:
        """The string that comes next, stepping over it."""
        if not self or self.token.token_type is not TokenType.STRING:
            return None
        self.at += 1
        return self.stream.tokens[self.at - 1].text

    def strings(self) -> list[str]:
        """Every string that remains, at any depth."""
        return [token.text for token in self.tokens if token.token_type is TokenType.STRING]

    def outline(self) -> Iterator[Cursor]:
        """A cursor at each remaining token that is outside brackets and CASE expressions."""
        here, open_cases = self.copy(), 0
        while here:
            word = here.word
            if not open_cases:
                yield here.copy()
            if word == "CASE":
                open_cases += 1
            elif word == "END" and open_cases:
                open_cases -= 1
            here.skip()

    def find(self, *phrases: str) -> Cursor | None:
        """A cursor at the first of the phrases in the outline."""
        firsts = _first_words(phrases)
        if firsts.isdisjoint(self.stream.distinct_words):
            return None
        words, partners = self.stream.words, self.stream.partners
        index, open_cases = self.at, 0
        while index < self.end:
            word = words[index]
            if word in firsts and not open_cases:
                here = Cursor(self.stream, index, self.end)
                if not here._is_in_expression() and any(map(here.sees, phrases)):
                    return here
            if word == "CASE":
                open_cases += 1
            elif word == "END" and open_cases:
                open_cases -= 1
            index = partners.get(index, index) + 1
        return None

    def _is_in_expression(self) -> bool:
        """As the FROM of `IS DISTINCT FROM` is, or a column called OUTPUT."""
        before = self.peek(-1)
        if self.word in _UNRESERVED:
            return before in ("=", ",", "SET", "WHERE", "AND", "OR") or self.peek() == "="
        return before == "DISTINCT" and self.peek(-2) in ("IS", "NOT")

    def sees_joined(self) -> bool:
        """Whether the next two tokens have no space between them."""
        tokens = self.stream.tokens
        return 0 <= self.at < self.end - 1 and tokens[self.at].end + 1 == tokens[self.at + 1].start

    def after(self, *phrases: str) -> Cursor | None:
        """A cursor just past the first of the phrases in the outline."""
        found = self.find(*phrases)
        if found is not None:
            found.take(*phrases)
        return found

    def until(self, *phrases: str) -> Cursor:
        """The tokens before the first of the phrases, or all that remain, stepping over them."""
        found = self.find(*phrases)
        return self.up_to(self.end if found is None else found.at)

    def up_to(self, index: int) -> Cursor:
        start, self.at = self.at, index
        return Cursor(self.stream, start, index)

    def split(self, separator: str = ",") -> list[Cursor]:
        rest, items = self.copy(), []
        while rest:
            items.append(rest.until(separator))
            rest.take(separator)
        return items

    @property
    def at_name(self) -> bool:
        if self.at >= self.end:
            return False
        token = self.stream.tokens[self.at]
        if token.token_type in NAME_TOKENS:
            return True
        first = token.text[:1]
        return token.token_type is not TokenType.STRING and (first.isalpha() or first in "_@#$")

    def name(self) -> tuple[Part, ...]:
        """The dotted name that comes next. A part that is left out, as in `db..t`, is empty."""
        parts = [self._part()]
        while self.word in (".", "..") and self.peek() != "*":
            if self.take("..", ". ."):
                parts.append(Part(""))
            else:
                self.at += 1
            parts.append(self._part())
        return tuple(_split_numbers(parts))

    def _part(self) -> Part:
        token = self.token
        if token.token_type is TokenType.IDENTIFIER:
            self.at += 1
            return Part(token.text, quoted=True)
        if not self.at_name and not (self.peek(-1) == "." and token.text[:1].isdigit()):
            raise Unreadable
        text = token.text
        self.at += 1
        # Dashes, links and prefixes are tokens of their own: my-project-1, t@link, #work.
        while self and self.token.start == token.end + 1 and _continues(self.token.text, text):
            token = self.token
            text += token.text
            self.at += 1
        return Part(text)


@functools.cache
def _first_words(phrases: tuple[str, ...]) -> frozenset[str]:
    return frozenset(phrase.partition(" ")[0] for phrase in phrases)


def _continues(text: str, name: str) -> bool:
    return text in ("-", "@", "#", "$") or text[:1].isalnum() or text[:1] == "_" or name == "#"


def _split_numbers(parts: list[Part]) -> Iterator[Part]:
    """In `project-1.sales`, the tokenizer takes the dot as part of a number."""
    for part in parts:
        if part.quoted or "." not in part.text or "@" in part.text:
            yield part
        else:
            yield from map(Part, part.text.split("."))
