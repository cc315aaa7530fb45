"""Languages and their files' suffixes. Any that is not listed has its name for a suffix, as `cpp` and `go` do."""

_NAMES = {
    ".py": "python", ".js": "javascript", ".ts": "typescript", ".rs": "rust", ".sh": "bash", ".jl": "julia",
    ".cpp": "cpp", ".cc": "cpp", ".cu": "cuda", ".md": "markdown", ".txt": "text", ".rb": "ruby", "": "text",
}  # fmt: skip


def language_of(suffix: str) -> str:
    return _NAMES.get(suffix, suffix[1:])


def suffix_of(language: str) -> str:
    name = language.lower().replace("c++", "cpp")
    for suffix, known_name in _NAMES.items():
        if known_name == name:
            return suffix
    return f".{name}"
