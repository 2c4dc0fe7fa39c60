import json
import shutil
import subprocess

import pytest


@pytest.fixture
def photo(tmp_path, scene):
    scene().save(tmp_path / "photo.jpg")
    return tmp_path / "photo.jpg"


@pytest.fixture
def exiftool():
    """Stands for the user's photo manager, and reads independently. With no assignments it returns the metadata."""
    if not shutil.which("exiftool"):
        pytest.skip("ExifTool is not installed")

    def run(path, *assignments):
        options = ["-overwrite_original", *assignments] if assignments else ["-j", "-G1", "-struct", "--System:all"]
        output = subprocess.run(["exiftool", "-q", *options, path.absolute()], capture_output=True, check=True).stdout
        return None if assignments else json.loads(output)[0]

    return run


@pytest.fixture
def xmp():
    def make(body="", **lists):
        for name, items in lists.items():
            tag = {"subject": "dc:subject", "hierarchy": "lr:hierarchicalSubject", "tags": "digiKam:TagsList"}[name]
            body += f"<{tag}><rdf:Seq>{''.join(f'<rdf:li>{item}</rdf:li>' for item in items)}</rdf:Seq></{tag}>"
        return (
            '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
            '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" '
            'xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmlns:digiKam="http://www.digikam.org/ns/1.0/" '
            'xmlns:darktable="http://darktable.sf.net/" rdf:about="" darktable:history_end="1">'
            f"{body}</rdf:Description></rdf:RDF></x:xmpmeta>\n"
        ).encode()

    return make


@pytest.fixture
def raw(tmp_path, scene, xmp):
    """The twin of `photo`: a TIFF, as most raw files are, which has the keyword `inside`."""
    scene().save(
        tmp_path / "photo.CR2", "TIFF", tiffinfo={700: xmp("<dc:source>camera</dc:source>", subject=["inside"])}
    )
    return tmp_path / "photo.CR2"
