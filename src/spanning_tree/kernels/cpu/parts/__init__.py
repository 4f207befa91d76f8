"""Walking over the parts of one graph, whatever the shape of its scores.

Parts fall into *columns*, from each of which every tree takes the same number: the arcs into one
word, say. A *chunk* is some parts of a column that fill a vector. A solver does not see parts but
*cells*, which are the same except that an arc's labels share one. Each module here has a `Parts`:

    for column in parts.columns():
        for chunk in column:
            chunk.write(result, f(chunk.read(scores)))
"""
