"""The definition of a text's trigrams, to hold the fast way of finding them against."""


def trigrams(words):
    padded = f" {words} "
    return {padded[index : index + 3] for index in range(len(padded) - 2)}
