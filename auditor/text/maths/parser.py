"""Read a formula into atoms, and refuse it at the first thing that is not understood."""

from collections.abc import Container

from auditor.text.maths import notation, symbols
from auditor.text.maths.atoms import ENDS_VALUE, Atom, Kind, NotUnderstood, is_factor, outermost
from auditor.text.maths.line import write
from auditor.text.maths.tokens import END, Tokens

_DEEPEST = 24
_CELL_ENDS = ("&", "\\\\", r"\end")
_MATRICES = {"pmatrix": "()", "bmatrix": "[]", "vmatrix": "||"}
_STACKS = frozenset({"aligned", "align", "gather", "gathered", "split", "equation", "eqnarray"})
_CONNECTIVES = frozenset({"and", "or", "if", "for", "so", "to", "then", "when", "where", "is"})
_SPACE = Atom(" ", Kind.SPACE)


def to_unicode(formula: str) -> str:
    """Convert a formula without its delimiters, or raise `NotUnderstood`."""
    return write(_Parser(formula).sequence((END,)))


class _Parser:
    def __init__(self, formula: str) -> None:
        self._tokens = Tokens(formula)
        self._depth = 0

    def sequence(self, ends: Container[str]) -> list[Atom]:
        atoms: list[Atom] = []
        while self._tokens.peek() not in ends:
            self._extend(atoms)
        _check_bars(atoms)
        return atoms

    def _extend(self, atoms: list[Atom]) -> None:
        """Read one token, with its arguments, onto the end of `atoms`."""
        token = self._tokens.take()
        after_space = self._tokens.after_space
        if atom := symbols.ATOMS.get(token) or _literal(token):
            atoms.append(Atom(atom.text, atom.kind, "", "", True) if after_space else atom)
        elif token in ("^", "_") or token in symbols.POSTFIXES:
            self._attach(atoms, token)
        elif new := self._nested(token, atoms):
            if _is_mixed_number(atoms, new[0]):
                new[0] = notation.mixed_number(_pop_value(atoms), new[0])
            elif after_space:
                new[0] = new[0]._replace(after_space=True)
            atoms += new

    def _attach(self, atoms: list[Atom], token: str) -> None:
        base = _pop_value(atoms)
        if token == "_":
            atom = notation.subscript(base, self._argument())
        elif token != "^":
            atom = notation.with_suffix(base, symbols.POSTFIXES[token])
        elif mark := self._raised_mark():
            atom = notation.with_suffix(base, mark)
        else:
            atom = notation.superscript(base, self._argument())
        if base.kind is Kind.FRACTION and atoms and atoms[-1].kind is Kind.FUNCTION:
            raise NotUnderstood("sin(x/2)² would square the sine")
        atoms.append(atom)

    def _raised_mark(self) -> str | None:
        for command, mark in symbols.RAISED_MARKS.items():
            if self._tokens.skip(command) or self._tokens.skip_all("{", command, "}"):
                return mark
        return None

    def _nested(self, token: str, before: list[Atom]) -> list[Atom]:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise NotUnderstood("nested too deeply")
        atoms = self._command(token, before)
        self._depth -= 1
        return atoms

    def _command(self, token: str, before: list[Atom]) -> list[Atom]:
        match token:
            case r"\frac" | r"\dfrac" | r"\tfrac" | r"\cfrac":
                self._tokens.split_digit_pair()
                return [notation.fraction(self._argument(), self._argument())]
            case r"\sqrt":
                return [notation.root(self._degree(), self._argument())]
            case r"\binom" | r"\dbinom" | r"\tbinom":
                return [notation.call("binom", self._argument(), self._argument())]
            case r"\pmod":
                return [Atom(f"(mod {write(self._argument())})", Kind.RELATION)]
            case r"\operatorname":
                return [self._operator_name()]
            case r"\not":
                return [self._negated_relation()]
            case r"\begin":
                return [self._environment(is_first=not before)]
            case "{":
                return self._group(is_first=not before)
        if token in symbols.TEXT_COMMANDS:
            return _words(self._tokens.take_text())
        if token in symbols.BRACKET_SIZES:
            return [self._sized_bracket(symbols.BRACKET_SIZES[token], before)]
        if token in symbols.NAMED_COMMANDS:
            return [notation.call(token[1:], self._argument())]
        if token in symbols.BARS:
            return [_bar(symbols.BARS[token], before)]
        if token in symbols.FONTS:
            return [notation.in_font(token, atom) for atom in self._argument()]
        if token in symbols.STYLE_COMMANDS:
            return []
        raise NotUnderstood(token)

    def _argument(self) -> list[Atom]:
        atoms: list[Atom] = []
        if self._tokens.skip("{"):
            atoms = self._nested_sequence("}")
        elif len(self._tokens.peek()) == 1 or self._tokens.peek().startswith("\\"):
            # TeX takes one character of x^10 and x^-1, which is seldom what was meant.
            self._extend(atoms)
            if len(atoms) != 1 or not (is_factor(atoms[0]) or atoms[0].text in "*+"):
                raise NotUnderstood("argument without braces")
        if not any(atom.kind is not Kind.SPACE for atom in atoms):
            raise NotUnderstood("empty argument")
        return atoms

    def _nested_sequence(self, closer: str) -> list[Atom]:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise NotUnderstood("nested too deeply")
        atoms = self.sequence((closer, r"\choose"))
        if self._tokens.skip(r"\choose"):
            atoms = [notation.call("binom", atoms, self.sequence((closer,)))]
        self._tokens.expect(closer)
        self._depth -= 1
        return atoms

    def _degree(self) -> list[Atom]:
        return self._nested_sequence("]") if self._tokens.skip("[") else []

    def _group(self, is_first: bool) -> list[Atom]:
        """Braces are invisible, so they may go only where they group nothing."""
        atoms = self._nested_sequence("}")
        if is_first and self._tokens.peek() == END:
            return atoms
        outer = outermost(atoms)
        is_raised = self._tokens.peek() in ("^", "_", *symbols.POSTFIXES)
        if len(outer) == 1 and not (is_raised and outer[0].suffix):
            return atoms
        if outer and all(map(is_factor, outer)) and not is_raised and is_first:
            return atoms
        raise NotUnderstood("braces that group")

    def _sized_bracket(self, side: Kind | None, before: list[Atom]) -> Atom:
        token = self._tokens.take()
        if bar := symbols.BARS.get(token):
            return Atom(bar, side) if side else _bar(bar, before)
        atom = symbols.ATOMS.get(token)
        if (
            atom is None
            or atom.kind not in (Kind.OPEN, Kind.CLOSE)
            or side not in (None, atom.kind)
        ):
            raise NotUnderstood("bracket")
        return atom

    def _operator_name(self) -> Atom:
        name = self._tokens.take_text()
        if not name.isalpha():
            raise NotUnderstood("operator name")
        return Atom(name, Kind.FUNCTION)

    def _negated_relation(self) -> Atom:
        atom = symbols.ATOMS.get(self._tokens.take())
        if atom is None or atom.text not in symbols.NEGATED:
            raise NotUnderstood(r"\not")
        return Atom(symbols.NEGATED[atom.text], Kind.RELATION)

    def _environment(self, is_first: bool) -> Atom:
        name = self._tokens.take_text()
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


def _literal(token: str) -> Atom | None:
    if token.isascii():
        return Atom(token, Kind.NUMBER) if token.replace(".", "").isdigit() else None
    # Raised letters are letters too, but would merge with a converted script.
    is_letter = token.isalpha() and token not in symbols.SCRIPT_CHARACTERS
    return Atom(token, Kind.SYMBOL) if is_letter else None


def _words(text: str) -> list[Atom]:
    words = " ".join(text.split())
    if not words:
        return [_SPACE]
    kind = Kind.RELATION if words in _CONNECTIVES else Kind.TEXT
    return [_SPACE] * text[0].isspace() + [Atom(words, kind)] + [_SPACE] * text[-1].isspace()


def _pop_value(atoms: list[Atom]) -> Atom:
    while atoms and atoms[-1].kind is Kind.SPACE:
        atoms.pop()
    if not atoms:
        raise NotUnderstood("nothing to attach to")
    return atoms.pop()


def _last_visible(atoms: list[Atom]) -> Atom:
    return next((atom for atom in reversed(atoms) if atom.kind is not Kind.SPACE), _SPACE)


def _is_mixed_number(before: list[Atom], atom: Atom) -> bool:
    if atom.kind is not Kind.FRACTION or not atom.text.replace("/", "").isdecimal():
        return False
    whole = _last_visible(before)
    return whole.kind is Kind.NUMBER and not whole.suffix


def _bar(bar: str, before: list[Atom]) -> Atom:
    closes = _last_visible(before).kind in ENDS_VALUE and _open_bars(before, bar) > 0
    return Atom(bar, Kind.CLOSE if closes else Kind.OPEN)


def _open_bars(atoms: list[Atom], bar: str) -> int:
    kinds = [atom.kind for atom in atoms if atom.text[:1] == bar]
    return kinds.count(Kind.OPEN) - kinds.count(Kind.CLOSE)


def _check_bars(atoms: list[Atom]) -> None:
    """Which bars open is a guess; where it failed, a fraction beside one may lack brackets."""
    if any(atom.guarded for atom in atoms) and (_open_bars(atoms, "|") or _open_bars(atoms, "‖")):
        raise NotUnderstood("unpaired bars")
