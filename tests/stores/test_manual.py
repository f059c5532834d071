from manual.reader import reader  # noqa: F401


def test_the_examples_on_openvikings_page_run(reader):  # noqa: F811
    reader.follow_page("docs/openviking.md")
