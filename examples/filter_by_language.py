"""Keep the Dutch lines of a stream, inside the `tf.data` pipeline."""

import tensorflow as tf

import tfsom

lines = tf.data.Dataset.from_tensor_slices(
    [
        "De trein naar het noorden vertrekt over tien minuten.",
        "The train to the north leaves in ten minutes.",
        "Il treno per il nord parte tra dieci minuti.",
        "https://example.com/timetable",
        "Vergeet je paraplu niet, want het gaat regenen.",
    ]
)
langid = tfsom.LanguageIdentifier.pretrained()


def keep_dutch(batch: tf.Tensor) -> tf.Tensor:
    found = langid(batch)
    return batch[(found["label"] == "nl") & (found["confidence"] > 0.8)]


# Batches are far faster than `lines.filter`, which works too, but calls the model for each line.
dutch = lines.batch(1024).map(keep_dutch, num_parallel_calls=tf.data.AUTOTUNE).unbatch()
for line in dutch.as_numpy_iterator():
    print(line.decode())
