<?php

namespace App\Http\Controllers;

use App\Models\Product;

class ProductController
{
    public function home()
    {
        return view('products.list', ['products' => Product::orderBy('id')->limit(10)->get()]);
    }

    public function show($id)
    {
        return view('products.show', ['product' => Product::findOrFail($id)]);
    }

    public function category($slug)
    {
        return view('products.list', ['products' => Product::where('category', $slug)->limit(30)->get()]);
    }
}
