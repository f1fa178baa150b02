from tests.released.surface import listed, surface


def test_no_released_name_is_gone_and_each_new_one_is_listed():
    assert surface() == listed()
