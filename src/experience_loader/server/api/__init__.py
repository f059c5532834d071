"""The JSON API. Each route is one function, in the module of the role or the thing that it is for."""
