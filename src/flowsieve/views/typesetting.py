"""A table of text, with its caption and footer, as Markdown or LaTeX."""

import re

from flowsieve.views.text import printable

# The first and last lines make a document of it, unless it is being input into one. It needs no
# package, but uses booktabs' rules and shrinks to the line with graphicx, if a paper loads those.
LATEX = r"""%% Written by flowsieve. \input it in a paper, or run pdflatex on it alone.
\expandafter\ifx\csname @nodocument\endcsname\relax\def\flowsieveend{}\else
\documentclass{article}\usepackage{graphicx}
\def\flowsieveend{\end{document}}\begin{document}\fi
\begin{table*}[htbp]
\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}
\providecommand{\bottomrule}{\hline}
\centering
\caption{%(caption)s}
\label{tab:flowsieve}\medskip
\footnotesize\setlength{\tabcolsep}{3pt}
\sbox0{\begin{tabular}{@{}l%(alignment)s@{}}
\toprule
%(heading)s \\
\midrule
%(rows)s \\
\bottomrule
\end{tabular}}
\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi
\usebox0\par\smallskip
\scriptsize\raggedright
%(footer)s\par
\end{table*}
\flowsieveend
"""
LATEX_SIGNS = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\texttt{\char18}",
    "–": "--",
}
LATEX_LETTERS = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿßœčďěłńňřśšťůźżž"
"""With their capitals, the letters beyond ASCII that LaTeX's default fonts can set."""


def as_markdown(caption: str, rows: list[list[str]], footer: list[str]) -> str:
    def escaped(text: str) -> str:
        text = re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", printable(text))
        return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    heading, *body = (f"| {' | '.join(map(escaped, row))} |" for row in rows)
    table = "\n".join([heading, "|---|" + "---:|" * (len(rows[0]) - 1), *body])
    parts = ["<!-- Written by flowsieve -->", table, *map(escaped, [caption, *footer])]
    return "\n\n".join(parts) + "\n"


def as_latex(caption: str, rows: list[list[str]], footer: list[str]) -> str:
    def escaped(text: str) -> str:
        letters = "".join(map(_latex_letter, printable(text).replace("--", "-\0-")))
        return re.sub(r"^[\[*]", r"{\g<0>}", letters)  # After \\ these would be its options.

    heading = (
        rf"\shortstack[r]{{{cell.replace(' ', '@')}}}" if " " in cell else cell for cell in rows[0]
    )
    return LATEX % {
        "caption": escaped(caption),
        "alignment": "r" * (len(rows[0]) - 1),
        "heading": " & ".join(heading).replace("@", r"\\"),
        "rows": " \\\\\n".join(" & ".join(map(escaped, row)) for row in rows[1:]),
        "footer": "\\par\n".join(map(escaped, footer)),
    }


def _latex_letter(letter: str) -> str:
    """A letter that pdflatex cannot set is shown as its code point."""
    if letter in LATEX_SIGNS:
        return LATEX_SIGNS[letter]
    if letter.isascii() or letter in LATEX_LETTERS + LATEX_LETTERS.upper():
        return letter.replace("\0", "{}")
    return f"(U+{ord(letter):04X})"
