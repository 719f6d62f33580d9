import os


def test_the_value_reaches_the_firmware(dut):
    dut.expect_exact(f"joining {os.environ['WIFI_SSID']}")
