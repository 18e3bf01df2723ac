from types import SimpleNamespace

import pytest
from sklearn.dummy import DummyClassifier

from cervirisk import InputError
from cervirisk.methods import catalogue
from cervirisk.methods.catalogue import select_methods
from cervirisk.methods.method import Method

BUILTIN_NAMES = ["recommended", "logistic", "forest", "average"]


def select_method_names(methods):
    return [method.name for method in select_methods(methods)]


@pytest.fixture
def stub_provider(monkeypatch):
    """Replace the installed providers with one that returns a method named after each pattern."""
    provider = SimpleNamespace(
        METHOD_NAMES=("first", "second"), find_methods=lambda pattern: [Method.of(pattern, DummyClassifier())]
    )
    monkeypatch.setattr(catalogue, "entry_points", lambda group: [SimpleNamespace(load=lambda: provider)])


def test_builtin_names_and_method_objects_load_no_provider(monkeypatch):
    monkeypatch.setattr(catalogue, "entry_points", lambda group: pytest.fail("entry points were loaded"))
    custom_method = Method.of("custom", DummyClassifier())
    assert select_method_names([" Forest", custom_method, "custom"]) == [*BUILTIN_NAMES, "custom"]


@pytest.mark.usefixtures("stub_provider")
def test_provider_methods_follow_in_request_order_without_duplicates():
    expected_names = [*BUILTIN_NAMES, "second", "first-variant", "first"]
    assert select_method_names("SECOND, first-variant,all") == expected_names


@pytest.mark.usefixtures("stub_provider")
def test_unknown_name_error_lists_the_known_names():
    with pytest.raises(InputError, match=r'no method "svm".*"average", "first", "second", "all"'):
        select_methods("svm")
