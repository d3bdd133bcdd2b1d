"""LeNet-5 on MNIST, written out the way a TensorFlow 1 script does it: python examples/blog.py

It has the network and the training of the `blog` recipe, and scores about 97.6%. TensorFlow 1 works
in two phases. First the script describes a graph of operations, which computes nothing yet. Then a
Session runs parts of that graph, with values fed into its placeholders. It takes a GPU if it sees
one; CUDA_VISIBLE_DEVICES=-1 before the command keeps it on the CPU.
"""

import numpy as np
import tensorflow.compat.v1 as tf

import tf_lenet

STEPS, BATCH_SIZE, VALIDATION_ROWS = 1000, 60, 5000


def weight(*shape: int) -> tf.Variable:
    # Small random numbers, so that the units differ. use_resource=False is TensorFlow 1's kind.
    return tf.Variable(tf.truncated_normal(shape, stddev=0.1), use_resource=False)


def bias(size: int) -> tf.Variable:
    # A little above 0, so that most ReLUs start out active.
    return tf.Variable(tf.constant(0.1, shape=[size]), use_resource=False)


graph = tf.Graph()
with graph.as_default():
    x = tf.placeholder(tf.float32, [None, 784], name="x")  # None stands for N, the batch's size.
    y = tf.placeholder(tf.float32, [None, 10], name="y")  # One-hot labels.
    keep_prob = tf.placeholder(tf.float32, name="keep_prob")  # The share that dropout keeps.

    # A kernel is [height, width, input maps, filters]. SAME pads so that the maps keep their size.
    h = tf.reshape(x, [-1, 28, 28, 1])
    h = tf.nn.conv2d(h, weight(5, 5, 1, 6), strides=1, padding="SAME") + bias(6)  # [N, 28, 28, 6]
    h = tf.nn.max_pool2d(tf.nn.relu(h), ksize=2, strides=2, padding="SAME")  # [N, 14, 14, 6]
    h = tf.nn.conv2d(h, weight(5, 5, 6, 16), strides=1, padding="SAME") + bias(16)
    h = tf.nn.max_pool2d(tf.nn.relu(h), ksize=2, strides=2, padding="SAME")  # [N, 7, 7, 16]

    h = tf.reshape(h, [-1, 7 * 7 * 16])  # [N, 784]
    h = tf.nn.relu(tf.matmul(h, weight(784, 120)) + bias(120))  # [N, 120]
    h = tf.nn.relu(tf.matmul(h, weight(120, 84)) + bias(84))  # [N, 84]
    h = tf.nn.dropout(h, rate=1 - keep_prob)
    logits = tf.matmul(h, weight(84, 10)) + bias(10)  # [N, 10]

    # The cross-entropy, summed over the batch. log(softmax(...)) would turn NaN once a
    # probability rounds to 0; log_softmax gives the same value safely.
    loss = -tf.reduce_sum(y * tf.nn.log_softmax(logits))
    train_step = tf.train.AdamOptimizer(1e-3).minimize(loss)  # This adds the gradients' ops.
    correct = tf.equal(tf.argmax(logits, 1), tf.argmax(y, 1))
    accuracy = tf.reduce_mean(tf.cast(correct, tf.float32))

    initialise = tf.global_variables_initializer()
    saver = tf.train.Saver(save_relative_paths=True)


def feed(images: np.ndarray, labels: np.ndarray, keep: float) -> dict[tf.Tensor, object]:
    """The placeholders' values, from uint8 images [N, 28, 28, 1] and labels [N]."""
    pixels = images.reshape(-1, 784) * np.float32(1 / 255)
    return {x: pixels, y: np.eye(10)[labels], keep_prob: keep}


def train(session: tf.Session, images: np.ndarray, labels: np.ndarray, batches: np.ndarray) -> None:
    """`batches` is [steps, batch size]: the rows that each step learns from."""
    for step, rows in enumerate(batches):
        if step % 100 == 0:  # Dropout is for learning, so it is off for scoring.
            score = session.run(accuracy, feed_dict=feed(images[rows], labels[rows], keep=1))
            print(f"Step {step:>4}: training accuracy {score:.4f}")
        session.run(train_step, feed_dict=feed(images[rows], labels[rows], keep=0.5))


def main() -> None:
    mnist = tf_lenet.load("pretrained", device="cpu").dataset()  # All that we take from tf_lenet.
    # The first rows are held out. The steps need the others twice over, in a new order each time.
    rows = np.arange(VALIDATION_ROWS, len(mnist.train_labels))
    shuffled = np.concatenate([np.random.permutation(rows) for _ in range(2)])
    batches = shuffled[: STEPS * BATCH_SIZE].reshape(STEPS, BATCH_SIZE)

    with tf.Session(graph=graph) as session:
        session.run(initialise)
        train(session, mnist.train_images, mnist.train_labels, batches)
        score = session.run(accuracy, feed(mnist.test_images, mnist.test_labels, keep=1))
        print(f"Test accuracy: {score:.4f}")
        print("Saved", saver.save(session, "Model/LeNet-5.ckpt"))


if __name__ == "__main__":
    main()
