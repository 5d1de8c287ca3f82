"""The classic small network: four word tests, five sigmoid units, and English, Dutch or Italian.

Give it a folder with the subfolders en, nl and it, or it trains on the few lines below.
"""

import sys

import keras
import tensorflow as tf

import tfsom


@keras.saving.register_keras_serializable("classic")
def contains_ij(words: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_full_match(words, ".*ij.*")


@keras.saving.register_keras_serializable("classic")
def doubles_a_vowel(words: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_full_match(words, ".*(aa|ee|oo|uu).*")


@keras.saving.register_keras_serializable("classic")
def contains_th(words: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_full_match(words, ".*th.*")


@keras.saving.register_keras_serializable("classic")
def ends_in_a_vowel(words: tf.Tensor) -> tf.Tensor:
    # Words arrive decomposed, so an accent is a mark after its vowel.
    return tf.strings.regex_full_match(words, r".*[aeiou]\pM*")


LINES = {
    "The weather in the north is worse than they thought.": "en",
    "Nothing is better than a walk with the dog.": "en",
    "Both of them live near the harbour.": "en",
    "Wij gaan altijd samen naar het strand.": "nl",
    "Zij heeft een mooie tuin bij haar huis.": "nl",
    "Mijn buurman rijdt elke week naar zee.": "nl",
    "Domani andiamo tutti insieme al mare.": "it",
    "La mia vicina coltiva pomodori e zucchine.": "it",
    "Questa città è piena di vecchie chiese.": "it",
}

tests = [contains_ij, doubles_a_vowel, contains_th, ends_in_a_vowel]
features = tfsom.LanguageFeatures(ngrams=0, callbacks=tests)
langid = tfsom.LanguageIdentifier(
    features, hidden_units=5, activation="sigmoid", learning_rate=0.05, seed=0
)
data = sys.argv[1:2] or [list(LINES), list(LINES.values())]
history = langid.fit(*data, verbose=0)
print("Error by epoch:", " ".join(f"{loss:.3f}" for loss in history.history["loss"]))
for text in ["They bought the other house.", "Hij blijft vandaag thuis.", "Siamo molto felici."]:
    print(langid.predict(text), text)
