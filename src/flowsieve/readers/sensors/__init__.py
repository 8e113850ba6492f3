"""The logs of network sensors: Zeek, Suricata and Argus."""
