"""The figures that Zhang et al. (2019) report, with 0, 10, 20, 30 and 40% of the items handed to people."""

# Each of the paper's rows is a strategy here, on a network trained without or with the metric loss.
# Distance needs features trained for it, and its accuracy in the paper is that of the network with the loss.
ROWS = {
    "PL-Variance": ("pl-variance", False),
    "Distance": ("distance", True),
    "NNGP": ("nngp", False),
    "Dropout": ("dropout-variance", False),
    "Dropout + Metric": ("dropout-variance", True),
    "DE": ("dropout-entropy", False),
    "DE + Metric": ("dropout-entropy", True),
    "Softmax": ("softmax", False),
    "Softmax + Metric": ("softmax", True),
}

TABLE_1_MICRO_F1 = {
    "PL-Variance": (0.760, 0.799, 0.815, 0.827, 0.840),
    "Distance": (0.780, 0.784, 0.787, 0.795, 0.800),
    "NNGP": (0.637, 0.659, 0.670, 0.678, 0.689),
    "Dropout": (0.758, 0.792, 0.827, 0.851, 0.879),
    "Dropout + Metric": (0.781, 0.823, 0.863, 0.892, 0.921),
    "DE": (0.760, 0.807, 0.849, 0.888, 0.917),
    "DE + Metric": (0.781, 0.835, 0.878, 0.918, 0.944),
}
TABLE_1_MACRO_F1 = {
    "PL-Variance": (0.751, 0.789, 0.806, 0.818, 0.830),
    "Distance": (0.773, 0.777, 0.779, 0.786, 0.789),
    "NNGP": (0.624, 0.647, 0.657, 0.665, 0.675),
    "Dropout": (0.749, 0.781, 0.813, 0.833, 0.860),
    "Dropout + Metric": (0.773, 0.816, 0.853, 0.878, 0.906),
    "DE": (0.752, 0.796, 0.835, 0.872, 0.900),
    "DE + Metric": (0.774, 0.826, 0.866, 0.904, 0.929),
}
TABLE_2_ACCURACY = {
    "PL-Variance": (0.878, 0.911, 0.937, 0.955, 0.970),
    "Distance": (0.884, 0.893, 0.892, 0.893, 0.895),
    "Dropout": (0.880, 0.912, 0.936, 0.957, 0.969),
    "Dropout + Metric": (0.884, 0.917, 0.944, 0.961, 0.973),
    "DE": (0.878, 0.911, 0.937, 0.956, 0.969),
    "DE + Metric": (0.883, 0.918, 0.944, 0.961, 0.973),
}
TABLE_2_F1 = {
    "PL-Variance": (0.880, 0.913, 0.939, 0.956, 0.971),
    "Distance": (0.885, 0.894, 0.898, 0.901, 0.904),
    "Dropout": (0.881, 0.914, 0.938, 0.958, 0.971),
    "Dropout + Metric": (0.885, 0.917, 0.944, 0.961, 0.974),
    "DE": (0.880, 0.913, 0.939, 0.957, 0.970),
    "DE + Metric": (0.884, 0.918, 0.944, 0.961, 0.974),
}
TABLE_3_ACCURACY = {
    "PL-Variance": (0.700, 0.738, 0.764, 0.784, 0.801),
    "Distance": (0.697, 0.699, 0.702, 0.704, 0.705),
    "Dropout": (0.700, 0.735, 0.764, 0.800, 0.831),
    "Dropout + Metric": (0.710, 0.746, 0.779, 0.815, 0.847),
    "DE": (0.700, 0.739, 0.773, 0.806, 0.836),
    "DE + Metric": (0.724, 0.764, 0.800, 0.834, 0.866),
}
TABLE_4_RANDOM = {
    "DE": (0.659, 0.702, 0.748, 0.792, 0.831),
    "DE + Metric": (0.660, 0.705, 0.752, 0.802, 0.845),
}
TABLE_5_ACCURACY = {
    "PL-Variance": (0.684, 0.705, 0.726, 0.748, 0.771),
    "Distance": (0.696, 0.717, 0.746, 0.777, 0.806),
    "Dropout": (0.683, 0.717, 0.749, 0.779, 0.810),
    "Dropout + Metric": (0.692, 0.723, 0.755, 0.784, 0.813),
    "DE": (0.684, 0.716, 0.749, 0.781, 0.813),
    "DE + Metric": (0.694, 0.728, 0.759, 0.792, 0.822),
}
TABLE_5_MACRO_F1 = {
    "PL-Variance": (0.677, 0.698, 0.718, 0.740, 0.763),
    "Distance": (0.690, 0.711, 0.740, 0.771, 0.801),
    "Dropout": (0.675, 0.711, 0.744, 0.775, 0.807),
    "Dropout + Metric": (0.687, 0.719, 0.750, 0.779, 0.809),
    "DE": (0.677, 0.710, 0.744, 0.777, 0.810),
    "DE + Metric": (0.689, 0.723, 0.755, 0.788, 0.819),
}
