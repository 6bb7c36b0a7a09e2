"""The simpler models that a network has to beat."""

# How each stands in a sentence, by the name that it has in metrics and findings.
BASELINE_LABELS = {
    "logistic": "logistic regression",
    "ridge": "ridge regression",
    "proportional_hazards": "proportional hazards",
    "boosting": "boosted trees",
    "majority": "the majority class",
    "mean": "the mean",
    "kaplan_meier": "Kaplan-Meier",
}
