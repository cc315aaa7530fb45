"""The inputs on which a function is judged, and what the original does on each."""
