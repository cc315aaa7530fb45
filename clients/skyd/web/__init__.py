"""The live page of `skyd web`. The server renders its parts, and `static/page.js` puts them in place."""
