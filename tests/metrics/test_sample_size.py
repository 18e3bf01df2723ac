from cervirisk.metrics.sample_size import compute_riley_sample_sizes


def test_sample_sizes_match_the_published_example():
    assert compute_riley_sample_sizes(24, 0.174, 0.288) == (623, 662, 221)
