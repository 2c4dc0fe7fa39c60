"""Questions about one uploaded photo, which is not kept."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Response
from fastapi.responses import JSONResponse

from lookalike.errors import PhotoError
from lookalike.methods.answers import Failure, Identification, Tagging
from lookalike.methods.model import Verb
from lookalike.photos.photo import PhotoRef
from lookalike.web.replies import picture, refusal
from lookalike.web.routes.parameters import JPEG, Here, Size, Upload
from lookalike.web.routes.shapes import ExplainedIdentification, ExplainedTagging
from lookalike.web.site import Site

router = APIRouter(tags=["Ask"])


@router.post("/identify", response_model=Identification)
async def identify(site: Here, photo: Upload) -> Response:
    """Name the one thing that the photo shows. `label` is null for unknown."""
    return await site.work_on(photo, lambda: _answer(site, "identify", photo))


@router.post("/tag", response_model=Tagging)
async def tag(site: Here, photo: Upload) -> Response:
    """Give every label that the photo shows, and a score for each of the gallery's."""
    return await site.work_on(photo, lambda: _answer(site, "tag", photo))


@router.post("/explain", response_model=ExplainedIdentification | ExplainedTagging)
async def explain(
    site: Here,
    photo: Upload,
    verb: Annotated[Verb, Form(description="Which answer to explain.")] = "identify",
    label: Annotated[str, Form(description="Give the evidence for this label, whatever the answer.")] = "",
) -> Response:
    """The answer with its evidence, in the pixels of the upright originals."""

    def explained() -> Response:
        found: dict[str, Any] = site.gallery.explain(photo, label or None, verb, **site.options).to_dict()
        for evidence in found["evidence"] if site.access.public else ():
            evidence["example"] = None if site.access.hide_examples else {**evidence["example"], "name": ""}
        return JSONResponse(found)

    return await site.work_on(photo, explained)


@router.post("/preview", **JPEG)
async def preview(site: Here, photo: Upload, size: Size = 1600) -> Response:
    """The whole photo as an upright JPEG, for a browser that cannot show its format."""
    try:
        return await site.work_on(photo, lambda: picture(photo.image, size))
    except PhotoError as error:
        return refusal(422, str(error), image=photo.name)


def _answer(site: Site, verb: Verb, photo: PhotoRef) -> Response:
    (answer,) = site.gallery.answers(verb, photo, **site.options)
    return JSONResponse(answer.to_dict(), 422 if isinstance(answer, Failure) else 200)
