"""`skyd lsp`: a language server for one editor, and a client of the daemon. It holds no search logic."""
