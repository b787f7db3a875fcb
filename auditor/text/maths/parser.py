"""Read a formula into atoms, and refuse it at the first thing that is not understood."""

from collections.abc import Container

from auditor.text.maths import notation, scripts, symbols
from auditor.text.maths.atoms import (
    SPACE,
    Atom,
    Kind,
    NotUnderstood,
    bar_after,
    check_bars,
    is_factor,
    last_visible,
    outermost,
)
from auditor.text.maths.line import write
from auditor.text.maths.tokens import END, Tokens

_DEEPEST = 16
_ATTACHING = frozenset({"^", "_", *symbols.POSTFIXES})
_CELL_ENDS = ("&", "\\\\", r"\end")
_MATRICES = {"pmatrix": "()", "bmatrix": "[]", "vmatrix": "||"}
_STACKS = frozenset(
    {"aligned", "align", "alignat", "gather", "gathered", "split", "equation", "eqnarray"}
)
_CONNECTIVES = frozenset({"and", "or", "if", "for", "so", "to", "then", "when", "where", "is"})


def to_unicode(formula: str) -> str:
    """Convert a formula without its delimiters, or raise `NotUnderstood`."""
    return write(_Parser(formula).up_to(END))


class _Parser:
    def __init__(self, formula: str) -> None:
        self._tokens = Tokens(formula)
        self._depth = 0

    def sequence(self, ends: Container[str]) -> list[Atom]:
        atoms: list[Atom] = []
        while self._tokens.peek() not in ends:
            self._extend(atoms)
        check_bars(atoms)
        return atoms

    def up_to(self, closer: str) -> list[Atom]:
        """`\\choose` and `\\over` take all that stands on either side of them."""
        atoms = self.sequence((closer, r"\choose", r"\over"))
        if self._tokens.skip(r"\choose"):
            return [notation.call("binom", atoms, self.sequence((closer,)))]
        if self._tokens.skip(r"\over"):
            return [notation.fraction(_filled(atoms), _filled(self.sequence((closer,))))]
        return atoms

    def _extend(self, atoms: list[Atom]) -> None:
        """Read one token, with its arguments, onto the end of `atoms`."""
        token = self._tokens.take()
        after_space = self._tokens.after_space
        atom = symbols.ATOMS.get(token) or _literal(token)
        if atom:
            if after_space:
                atom = Atom(atom.text, atom.kind, after_space=True)
            atoms.append(atom)
            return
        self._depth += 1
        if self._depth > _DEEPEST:
            raise NotUnderstood("nested too deeply")
        if token in _ATTACHING:
            self._attach(atoms, token)
        else:
            _append(atoms, self._command(token, atoms), after_space)
        self._depth -= 1

    def _attach(self, atoms: list[Atom], token: str) -> None:
        base = _pop_value(atoms)
        if token == "_":
            atom = scripts.subscript(base, self._argument())
        elif token != "^":
            atom = scripts.with_suffix(base, symbols.POSTFIXES[token])
        elif mark := self._raised_mark():
            atom = scripts.with_suffix(base, mark)
        else:
            atom = scripts.superscript(base, self._argument())
        if base.kind in (Kind.FRACTION, Kind.ROOT) and last_visible(atoms).kind is Kind.FUNCTION:
            raise NotUnderstood("sin(x/2)² would square the sine")
        atoms.append(atom)

    def _raised_mark(self) -> str | None:
        for command, mark in symbols.RAISED_MARKS.items():
            if self._tokens.skip(command) or self._tokens.skip_all("{", command, "}"):
                return mark
        return None

    def _command(self, token: str, before: list[Atom]) -> list[Atom]:
        match token:
            case r"\frac" | r"\dfrac" | r"\tfrac" | r"\cfrac":
                self._tokens.split_digit_pair()
                return [notation.fraction(self._argument(), self._argument())]
            case r"\sqrt":
                return [notation.root(self._degree(), self._argument())]
            case r"\binom" | r"\dbinom" | r"\tbinom":
                self._tokens.split_digit_pair()
                return [notation.call("binom", self._argument(), self._argument())]
            case r"\pmod":
                return [Atom(f"(mod {write(self._argument())})", Kind.RELATION)]
            case r"\tag":
                return [
                    Atom("    ", Kind.SPACE),
                    Atom(f"({self._tokens.take_text()})", Kind.RELATION),
                ]
            case r"\hspace":
                self._tokens.take_text()
                return [Atom("  ", Kind.SPACE)]
            case r"\operatorname":
                return [_name(self._tokens.take_text(), Kind.FUNCTION)]
            case r"\not":
                return [self._negated_relation()]
            case r"\begin":
                return [self._environment(is_first=not before)]
            case "{":
                return self._group(before)
        if token in symbols.TEXT_COMMANDS:
            return _words(self._tokens.take_text())
        if token in symbols.BRACKET_SIZES:
            return [self._sized_bracket(symbols.BRACKET_SIZES[token], before)]
        if token in symbols.NAMED_COMMANDS:
            return [notation.call(token[1:], self._argument())]
        if token in symbols.BARS:
            return [bar_after(before, symbols.BARS[token])]
        if token in symbols.FONTS:
            return [notation.in_font(token, atom) for atom in self._argument()]
        if token in symbols.STYLE_COMMANDS:
            return []
        raise NotUnderstood(token)

    def _argument(self) -> list[Atom]:
        atoms: list[Atom] = []
        if self._tokens.skip("{"):
            atoms = self._enclosed("}")
        elif len(self._tokens.peek()) == 1 or self._tokens.peek().startswith("\\"):
            # TeX takes one character of x^10 and x^-1, which is seldom what was meant.
            self._extend(atoms)
            if len(atoms) != 1 or not (is_factor(atoms[0]) or atoms[0].text in "*+"):
                raise NotUnderstood("argument without braces")
        return _filled(atoms)

    def _enclosed(self, closer: str) -> list[Atom]:
        atoms = self.up_to(closer)
        self._tokens.expect(closer)
        return atoms

    def _degree(self) -> list[Atom]:
        return self._enclosed("]") if self._tokens.skip("[") else []

    def _group(self, before: list[Atom]) -> list[Atom]:
        """Braces are invisible, so they may go only where they group nothing."""
        if self._tokens.skip(r"\rm"):
            return [_name(self._tokens.take_text(is_open=True).strip(), Kind.TEXT)]
        atoms = self._enclosed("}")
        following = self._tokens.peek()
        if not before and following == END:
            return atoms
        outer = outermost(atoms)
        if len(outer) == 1 and not (following in _ATTACHING and outer[0].suffix):
            return atoms
        is_product = bool(outer) and all(map(is_factor, outer))
        if is_product and _stands_apart(last_visible(before), following):
            return atoms
        raise NotUnderstood("braces that group")

    def _sized_bracket(self, side: Kind | None, before: list[Atom]) -> Atom:
        """Reads the bracket after `\\left`, `\\right` or `\\big`. The last gives no `side`."""
        token = self._tokens.take()
        if bar := symbols.BARS.get(token):
            return Atom(bar, side) if side else bar_after(before, bar)
        atom = symbols.ATOMS.get(token)
        allowed = (side,) if side else (Kind.OPEN, Kind.CLOSE)
        if atom is None or atom.kind not in allowed:
            raise NotUnderstood("bracket")
        return atom

    def _negated_relation(self) -> Atom:
        atom = symbols.ATOMS.get(self._tokens.take())
        if atom is None or atom.text not in symbols.NEGATED:
            raise NotUnderstood(r"\not")
        return Atom(symbols.NEGATED[atom.text], Kind.RELATION)

    def _environment(self, is_first: bool) -> Atom:
        name = self._tokens.take_text()
        if name.startswith("alignat"):
            self._tokens.take_text()  # the number of columns
        rows = self._rows()
        if self._tokens.take_text() != name:
            raise NotUnderstood("ends another environment")
        if name in _MATRICES:
            return notation.matrix(rows, _MATRICES[name])
        if name == "cases" and self._depth == 1:
            return notation.cases(rows)
        is_last = self._tokens.peek() == END
        if name.removesuffix("*") in _STACKS and self._depth == 1 and is_first and is_last:
            return notation.stack(rows)
        raise NotUnderstood(name)

    def _rows(self) -> list[list[list[Atom]]]:
        rows: list[list[list[Atom]]] = [[]]
        while True:
            rows[-1].append(self.sequence(_CELL_ENDS))
            separator = self._tokens.take()
            if separator == r"\end":
                return [row for row in rows if any(row)]
            if separator != "&":
                if self._tokens.peek() == "[":
                    raise NotUnderstood("a bracket or the height of a row")
                rows.append([])


def _append(atoms: list[Atom], added: list[Atom], after_space: bool) -> None:
    """Appends a command's atoms. A fraction joins a whole number before it, as in 2¾."""
    if not added:
        return
    if _is_mixed_number(atoms, added[0]):
        added[0] = notation.mixed_number(_pop_value(atoms), added[0])
    elif after_space:
        added[0] = added[0]._replace(after_space=True)
    atoms += added


def _filled(atoms: list[Atom]) -> list[Atom]:
    if all(atom.kind is Kind.SPACE for atom in atoms):
        raise NotUnderstood("empty argument")
    return atoms


def _literal(token: str) -> Atom | None:
    if token.isascii():
        return Atom(token, Kind.NUMBER) if token.replace(".", "").isdigit() else None
    # Raised letters are letters too, but would merge with a converted script.
    is_letter = token.isalpha() and token not in symbols.SCRIPT_CHARACTERS
    return Atom(token, Kind.SYMBOL) if is_letter else None


def _name(text: str, kind: Kind) -> Atom:
    if not text.isalpha():
        raise NotUnderstood("not a name")
    return Atom(text, kind)


def _words(text: str) -> list[Atom]:
    words = " ".join(text.split())
    if not words:
        return [SPACE]
    kind = Kind.RELATION if words in _CONNECTIVES else Kind.TEXT
    atoms = [Atom(words, kind)]
    if text[0].isspace():
        atoms.insert(0, SPACE)
    if text[-1].isspace():
        atoms.append(SPACE)
    return atoms


def _pop_value(atoms: list[Atom]) -> Atom:
    while atoms and atoms[-1].kind is Kind.SPACE:
        atoms.pop()
    if not atoms:
        raise NotUnderstood("nothing to attach to")
    return atoms.pop()


def _stands_apart(left: Atom, following: str) -> bool:
    """Says whether a product reads the same without its braces, as in `\\sin{2x} + 1`."""
    right = symbols.ATOMS.get(following)
    ends_term = right is not None and right.kind in (Kind.SIGN, Kind.RELATION, Kind.COMMA)
    return left.kind not in (Kind.SLASH, Kind.OPERATOR) and (ends_term or following in (END, "}"))


def _is_mixed_number(before: list[Atom], atom: Atom) -> bool:
    if atom.kind is not Kind.FRACTION or not atom.text.replace("/", "").isdecimal():
        return False
    whole = last_visible(before)
    return whole.kind is Kind.NUMBER and whole.text.isdecimal()
