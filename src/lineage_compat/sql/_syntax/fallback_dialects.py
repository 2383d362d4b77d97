"""Generic SQL is usually some vendor's, so what its grammar refuses is tried in theirs."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import Parser, Token, TokenType

from lineage_compat.sql._syntax.tokenizer import grammar_named

GRAMMARS = ("snowflake", "tsql", "mysql", "postgres", "oracle", "bigquery")
_LITERAL = (TokenType.STRING, TokenType.IDENTIFIER, TokenType.NUMBER)


def attempts(tokens: list[Token]) -> Iterator[tuple[Parser, list[Token]]]:
    """Each vendor's parser, with the tokens as its keywords would have them."""
    for name in GRAMMARS:
        grammar = grammar_named(name)
        keywords = grammar.tokenizer_class.KEYWORDS
        yield grammar.parser(), [_retyped(token, keywords) for token in tokens]


def _retyped(token: Token, keywords: dict[str, TokenType]) -> Token:
    kind = keywords.get(token.text.upper())
    if kind is None or token.token_type in _LITERAL:
        return token
    return Token(kind, token.text, token.line, token.col, token.start, token.end)
