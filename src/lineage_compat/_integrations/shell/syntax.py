"""A shell script as a small tree of our own, from the one that tree-sitter-bash gives.

That grammar is made for editors. It misreads here-documents, and binds a redirection to a whole
list. So it is shown a copy of the same length in which every `<<` is `>>` and the here-documents
are blank, the words are cut from the original, and lists are grouped again here.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence

import attrs
import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from lineage_compat._integrations.shell.streams import NotCertain

# Here-documents don't count.
_MAX_BYTES = 200_000
_MAX_PASSES = 10
_MAX_BYTES_SEARCHED = 50_000_000
_CHUNK = 1024
_MAX_READS_OF_A_CHUNK = 20
# The grammar's C code hands characters to `isdigit`, which crashes the process on high ones. It
# also takes a carriage return for a space, where a shell takes it for a letter.
_PLAIN = bytes(byte if byte in b"\t\n" or 32 <= byte < 127 else ord("_") for byte in range(256))
_HERE = re.compile(rb"""(?<!<)<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|<>()'"\\])+)""")
_LINE_END = re.compile(rb"(?<!\\)\n|\Z")
_REDIRECTION = re.compile(r"(\d*)(<<<|<<-?|&>>?|[<>]&-?|>>|>\||<>|[<>])")
_SIMPLE = (
    *("command", "declaration_command", "unset_command", "test_command"),
    *("variable_assignment", "variable_assignments"),
)
_RESERVED = ("{", "}", "then", "elif", "else", "fi", "do", "done", "esac", "!", "coproc")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")


@attrs.frozen
class Word:
    text: str = attrs.field(repr=False)
    """As it is written, with its quotes."""
    blocks: Sequence[Block] = ()
    """What its `$(...)` run."""


@attrs.frozen
class Redirection:
    descriptor: str
    operator: str
    target: Word
    document: str | None = attrs.field(default=None, repr=False)


@attrs.frozen
class Statement:
    kind: str
    """`simple`, `group`, `subshell`, `if`, `for`, `while`, `case`, `function` or `arithmetic`."""
    words: Sequence[Word] = ()
    blocks: Sequence[Block] = ()
    """For `if`, each condition and its body in turn, and then any `else`."""
    redirections: Sequence[Redirection] = ()


@attrs.define
class Pipeline:
    after: str
    """`&&` or `||`, or empty at the start of a list."""
    statements: list[Statement] = attrs.field(factory=list)
    is_negated: bool = False


@attrs.frozen
class AndOrList:
    pipelines: Sequence[Pipeline]
    is_background: bool = False


Block = Sequence[AndOrList]


@functools.cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def parse(script: str) -> Block:
    """Raises `NotCertain` for a script that the grammar does not take whole."""
    # After a byte-order mark, a first line such as `#!/bin/bash` is a command that is not found.
    source = re.sub("^\ufeff#", "false #", script).encode(errors="replace")
    # Only the parser knows whether a `<<` is in quotes, so try until it agrees with our choice.
    choices: dict[int, bool] = {}
    for _ in range(_MAX_PASSES):
        shown, documents, left_out = _without_documents(source, choices)
        if len(shown.translate(None, b" ")) > _MAX_BYTES:
            break
        root = _tree(shown.translate(_PLAIN))
        wrong = [at for at in documents if not _is_redirection(root, at)]
        wrong += [at for at in left_out if _is_redirection(root, at)]
        if wrong:
            choices[min(wrong)] = min(wrong) not in documents
        elif root.has_error:
            break
        else:
            return _Converter(source, documents).block(root.children)
    raise NotCertain


def _tree(text: bytes) -> Node:
    """The parser can't be interrupted, and reads some text over and over. So its reads are few."""
    reads_left = _MAX_READS_OF_A_CHUNK * (len(text) // _CHUNK + 100)

    def read(offset: int, _point: object) -> bytes:
        nonlocal reads_left
        reads_left -= 1
        return text[offset : offset + _CHUNK] if reads_left > 0 else b""

    root = Parser(_language()).parse(read).root_node
    if reads_left <= 0:
        raise NotCertain
    return root


def _is_redirection(root: Node, position: int) -> bool:
    node = root.descendant_for_byte_range(position, position + 2)
    if node is None or node.type != ">>" or node.parent is None:
        return False
    return node.parent.type in ("file_redirect", "ERROR")


def _without_documents(
    source: bytes, choices: dict[int, bool]
) -> tuple[bytes, dict[int, str], list[int]]:
    """The text to show, each here-document by its operator's position, and the other `<<`."""
    shown = bytearray(source)
    documents, left_out = {}, []
    position = line_end = next_body = 0
    while found := _HERE.search(source, position):
        if line_end < found.start() < next_body:
            position = next_body
            continue
        position = found.end()
        if found.start() >= next_body:
            line_end = next(_LINE_END.finditer(source, position)).start()
            next_body = line_end + 1
        tabs = rb"\t*" if found[1] else b""
        delimiter = re.escape(re.sub(rb"['\"\\]", b"", found[2]))
        last_line = re.compile(rb"(?m)^" + tabs + delimiter + rb"\r?$").search(source, next_body)
        if not choices.get(found.start(), last_line is not None):
            left_out.append(found.start())
            if len(left_out) > min(100 * _MAX_PASSES, _MAX_BYTES_SEARCHED // len(source)):
                raise NotCertain
            continue
        # Without its last line, a here-document takes the rest of the script.
        body_end, end = last_line.span() if last_line else (len(source), len(source))
        body = source[next_body:body_end]
        documents[found.start()] = (re.sub(rb"(?m)^\t+", b"", body) if tabs else body).decode()
        shown[next_body:end] = b" " * (end - next_body)
        next_body = end + 1
    text = re.sub(rb"<<[<-]", b">> ", shown).replace(b"<<", b">>")
    # The grammar takes a line that starts with a backslash for more of the line before.
    return re.sub(rb"(?m)^\\(?=\w)", b"_", text), documents, left_out


class _Converter:
    def __init__(self, source: bytes, documents: dict[int, str]) -> None:
        self._source = source
        self._documents = documents

    def block(self, nodes: Sequence[Node]) -> Block:
        lists: list[AndOrList] = []
        for node in nodes:
            if node.type == "&" and lists:
                lists[-1] = attrs.evolve(lists[-1], is_background=True)
            elif node.is_named and node.type != "comment":
                lists.append(self._list(node))
        return lists

    def _list(self, node: Node) -> AndOrList:
        pipelines = [Pipeline("")]
        parts: list[Node] = []
        for part in [*_flattened(node), None]:
            if part is not None and part.type == "!":
                if pipelines[-1].statements or pipelines[-1].is_negated:
                    raise NotCertain
                pipelines[-1].is_negated = True
            elif part is not None and part.is_named:
                parts.append(part)
            else:
                pipelines[-1].statements.append(self._statement(parts))
                parts = []
                if part is not None and part.type in ("&&", "||"):
                    pipelines.append(Pipeline(part.type))
        return AndOrList(pipelines)

    def _statement(self, parts: list[Node]) -> Statement:
        """`parts` are a command and the redirections after it."""
        if not parts:
            raise NotCertain
        first = parts[0]
        if first.type == "file_redirect":
            return self._simple(parts)
        if first.type in _SIMPLE:
            is_one_word = first.type == "variable_assignment"
            simple = self._simple([*([first] if is_one_word else _operands(first)), *parts[1:]])
            # After `!` or `time`, the grammar takes a compound command for simple ones.
            if simple.words and simple.words[0].text in _RESERVED:
                raise NotCertain
            return simple
        redirections = self._simple(parts[1:]).redirections
        return attrs.evolve(self._compound(first), redirections=redirections)

    def _simple(self, nodes: Sequence[Node]) -> Statement:
        pieces = []
        for node in nodes:
            pieces += node.children if node.type == "file_redirect" else [node]
        starts = {node.start_byte for node in nodes if node.type == "file_redirect"}
        words: list[Word] = []
        redirections = []
        waiting: tuple[re.Match[str], int] | None = None
        for group in self._touching(pieces):
            start = group[0].start_byte
            is_operator = any(piece.start_byte in starts for piece in group)
            found = _REDIRECTION.match(self._text(start, group[-1].end_byte + 1))
            if is_operator and found and found[2].endswith("&-"):
                continue
            if is_operator and found:
                waiting = found, start + len(found[1])
            elif waiting:
                document = self._documents.get(waiting[1])
                descriptor, operator = waiting[0].groups()
                redirections.append(Redirection(descriptor, operator, self._word(group), document))
                waiting = None
            elif is_operator:
                raise NotCertain
            else:
                words.append(self._word(group))
        return Statement("simple", words, redirections=redirections)

    def _touching(self, pieces: Sequence[Node]) -> list[list[Node]]:
        """The nodes of each word or operator. The grammar cuts some words in two."""
        groups: list[list[Node]] = []
        for piece in pieces:
            if not groups:
                groups.append([piece])
                continue
            last = groups[-1][-1]
            gap = self._text(last.end_byte, piece.start_byte).replace("\\\n", "")
            if "\n" in gap and groups[0][0].type != "[[":
                raise NotCertain
            is_descriptor = self._text(groups[-1][0].start_byte, last.end_byte).isdecimal()
            is_joined = not _is_operator(last) and (is_descriptor or not _is_operator(piece))
            if is_joined and not gap:
                groups[-1].append(piece)
            else:
                groups.append([piece])
        return groups

    def _word(self, nodes: Sequence[Node]) -> Word:
        blocks = []
        waiting = list(reversed(nodes))
        while waiting:
            node = waiting.pop()
            if node.type in _SUBSTITUTIONS:
                blocks.append(self.block(node.children))
            else:
                waiting += reversed(node.children)
        return Word(self._text(nodes[0].start_byte, nodes[-1].end_byte), blocks)

    def _compound(self, node: Node) -> Statement:
        children = node.children
        body = node.child_by_field_name("body")
        if children and children[0].type == "((":
            return Statement("arithmetic", [self._word([node])])
        if node.type in ("compound_statement", "subshell"):
            kind = "subshell" if node.type == "subshell" else "group"
            return Statement(kind, blocks=[self.block(children)])
        if node.type == "if_statement":
            return Statement("if", blocks=self._branches(node))
        if node.type == "case_statement":
            items = [child for child in children if child.type == "case_item"]
            subject = self._word(node.children_by_field_name("value"))
            return Statement("case", [subject], list(map(self._case_body, items)))
        if body is None:
            raise NotCertain
        header = children[: children.index(body)]
        if node.type == "function_definition":
            name = self._word(node.children_by_field_name("name"))
            rest = [child for child in children[len(header) :] if child.is_named]
            function = AndOrList([Pipeline("", [self._statement(rest)])])
            return Statement("function", [name], [[function]])
        if node.type == "while_statement":
            return Statement("while", blocks=[self.block(header), self.block(body.children)])
        if children[0].type == "for" and node.type == "for_statement":
            name = self._word(node.children_by_field_name("variable"))
            values = self._simple(node.children_by_field_name("value")).words
            if not any(child.type == "in" for child in header):
                values = [Word('"$@"')]
            return Statement("for", [name, *values], [self.block(body.children)])
        counting = AndOrList([Pipeline("", [Statement("arithmetic", [self._word(header)])])])
        return Statement("while", blocks=[[counting], self.block(body.children)])

    def _branches(self, node: Node) -> list[Block]:
        parts: list[list[Node]] = []
        for child in node.children:
            pieces = child.children if child.type.endswith("_clause") else [child]
            for piece in pieces:
                if piece.type in ("if", "then", "elif", "else"):
                    parts.append([])
                else:
                    parts[-1].append(piece)
        return list(map(self.block, parts))

    def _case_body(self, item: Node) -> Block:
        kinds = [child.type for child in item.children]
        if ";&" in kinds or ";;&" in kinds:
            raise NotCertain
        return self.block(item.children[kinds.index(")") :])

    def _text(self, start: int, end: int) -> str:
        return self._source[start:end].decode(errors="replace")


def _is_operator(node: Node) -> bool:
    return not node.is_named and node.type[0] in "<>&"


def _flattened(node: Node) -> Iterator[Node]:
    """The commands, redirections and operators of a list, in their order."""
    waiting = [node]
    while waiting:
        node = waiting.pop()
        if node.type in ("list", "pipeline", "redirected_statement", "negated_command"):
            waiting += reversed(node.children)
        elif node.type != "comment":
            yield node


def _operands(node: Node) -> Iterator[Node]:
    for child in node.children:
        if child.type in ("unary_expression", "binary_expression", "parenthesized_expression"):
            yield from _operands(child)
        elif child.type != "comment":
            yield child
