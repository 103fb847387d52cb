from gramnet.phrasing import counted, some_of


def test_only_one_is_singular():
    assert [counted(n, "tree") for n in (0, 1, 1200)] == ["0 trees", "1 tree", "1,200 trees"]
    assert [counted(n, "query", "queries") for n in (1, 2)] == ["1 query", "2 queries"]


def test_a_list_says_how_many_it_leaves_out():
    assert [some_of("abc", most) for most in (2, 3)] == ["a, b and 1 more", "a, b, c"]
