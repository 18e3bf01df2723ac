from clinic.harness import build_location_options

from cervirisk.clinic.services.clinic import Clinic


def test_setting_one_interval_keeps_the_other(location, run_cli):
    command = ["clinic", "set-intervals", *build_location_options(location)]
    with Clinic(location):
        run_cli(*command, "--hpv-years", "10")
        assert "(10/5)" in run_cli(*command, "--hpv-years-with-hiv", "5").stdout
