import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as peer

from maxmargin.workflow.metrics import Predictions, metrics, pooled


@pytest.mark.parametrize("n_classes", [2, 4])
def test_classification_scores_agree_with_scikit_learn(n_classes):
    rng = np.random.default_rng(0)
    classes = np.array(list("abcd")[:n_classes])
    truth = rng.choice(n_classes, 200, p=np.arange(1, n_classes + 1) / sum(range(n_classes + 1)))
    merits = (np.eye(n_classes)[truth] + rng.normal(size=(200, n_classes))).round(1)  # with ties
    y, said = classes[truth], classes[merits.argmax(axis=1)]
    ours = metrics(Predictions("classification", said, classes, merits), y)
    f1 = peer.f1_score(y, said, average=None)
    auc = [peer.roc_auc_score(truth == c, merits[:, c]) for c in range(n_classes)]
    assert ours["accuracy"] == pytest.approx(peer.accuracy_score(y, said))
    assert ours["balanced_accuracy"] == pytest.approx(peer.balanced_accuracy_score(y, said))
    assert ours["f1"] == pytest.approx(f1[1] if n_classes == 2 else f1.mean())
    assert ours["auc"] == pytest.approx(auc[1] if n_classes == 2 else np.mean(auc))
    precisions = [peer.average_precision_score(truth == c, merits[:, c]) for c in range(n_classes)]
    expected = precisions[1] if n_classes == 2 else np.mean(precisions)
    assert ours["average_precision"] == pytest.approx(expected)
    precision, recall, _, count = peer.precision_recall_fscore_support(y, said)
    for key, values in {"precision": precision, "recall": recall, "count": count}.items():
        assert [own[key] for own in ours["by_class"]] == pytest.approx(values)

    probabilities = softmax(merits, axis=1)
    first = metrics(Predictions("classification", said, classes, merits, probabilities, "a"), y)
    assert [first[key] for key in ("f1", "auc", "average_precision", "log_loss")] == pytest.approx(
        [f1[0], auc[0], precisions[0], peer.log_loss(y, probabilities)]
    )
    assert ours["confusion_matrix"] == peer.confusion_matrix(y, said).tolist()


def test_regression_scores_agree_with_scikit_learn():
    y, said = np.random.default_rng(0).normal(size=(2, 50))
    assert metrics(Predictions("regression", said), y) == pytest.approx(
        {
            "rows": 50,
            "rmse": peer.root_mean_squared_error(y, said),
            "mae": peer.mean_absolute_error(y, said),
            "r2": peer.r2_score(y, said),
        }
    )
    assert metrics(Predictions("regression", said), np.full(50, 0.1))["r2"] is None


def test_labels_that_the_model_lacks():
    predictions = Predictions("classification", np.array([1, 2]), np.array([1, 2]), np.eye(2))
    ours = metrics(predictions, np.array([1.0, 7.0]))
    assert (ours["accuracy"], ours["classes"]) == (0.5, [1, 2, 7])
    assert ours["confusion_matrix"] == [[1, 0, 0], [0, 0, 0], [0, 1, 0]]
    assert metrics(predictions, np.array([1.0, 1.0]))["auc"] is None
    with pytest.raises(ValueError, match=r"labels \(5, 7\) are not the model's classes \(1, 2\)"):
        metrics(predictions, np.array([5.0, 7.0]))


def test_folds_are_pooled_in_row_order_even_if_one_lacks_a_class():
    first = Predictions("classification", np.array([3]), np.array([1, 3]), np.array([[-1, 1]]))
    second = Predictions("classification", np.array([2]), np.arange(1, 4), np.array([[0, 2, 1]]))
    whole = pooled([first, second], [np.array([1]), np.array([0])])
    assert whole.labels.tolist() == [2, 3]
    assert whole.merits.tolist() == [[0, 2, 1], [-1, -np.inf, 1]]
