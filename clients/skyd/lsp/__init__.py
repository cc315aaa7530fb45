"""`skyd lsp`: a language server for one editor, and a client of the daemon. It holds no search logic.

Searches flow from the daemon to the editor:

- `sync` follows the daemon's events, and keeps a `snapshot` of every search on a file.
- `buffers` holds the text of each open file, and finds each search's function in that text.
- `views` turns a buffer into lenses, code actions, hints, hovers and ghost text. `text` words them.
- `workspace` holds the open buffers, and tells the editor to redraw when one of them or a search has changed.

Commands flow from the editor to the daemon:

- `server` is the entry point, and passes each message on. `protocol` refuses those that are malformed or out of turn.
- `targets` reads a command's argument, and works out which function, search and candidate it means.
- `commands` lists the commands and holds the short ones. `evolve` and `accept` are the long ones, and `examples` asks
  the user for an example call.

`editor` holds whatever the server sends to the editor unasked: messages, questions, progress, and `edits` to a buffer.
"""
