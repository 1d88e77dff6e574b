"""DICOM files for the tests to read."""

import pydicom


def dicom(path, values, interpretation="MONOCHROME2", bits=None, syntax=None, **header):
    file = pydicom.Dataset()
    file.SOPClassUID, file.PatientName = pydicom.uid.DigitalXRayImageStorageForPresentation, "Secret^Name"
    file.set_pixel_data(values, interpretation, bits or 8 * values.itemsize)
    file.update(header)
    if syntax:
        file.compress(syntax)
    file.save_as(path, enforce_file_format=True)
    return path


def table(entries, first, bits, vr="US", count=None):
    """A sequence of one lookup table. Entries that are bytes need their `count`."""
    item = pydicom.Dataset()
    item.add_new("LUTDescriptor", "US", [count or len(entries), first, bits])
    item.add_new("LUTData", vr, entries)
    return [item]
